# Each folder stands only on those above it.
add_subdirectory(support)
add_subdirectory(spec)
add_subdirectory(device)
add_subdirectory(results)
add_subdirectory(gate)
add_subdirectory(tune)
add_subdirectory(model)
add_subdirectory(cli)
