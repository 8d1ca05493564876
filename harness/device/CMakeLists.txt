add_subdirectory(protocol)
add_subdirectory(worker)
add_subdirectory(compile)
fuselab_module(device USES fuselab_support fuselab_protocol)

target_compile_definitions(fuselab_device PRIVATE FUSELAB_AARCH64_ROOT="${FUSELAB_AARCH64_ROOT}"
                                                  FUSELAB_ARMV7_ROOT="${FUSELAB_ARMV7_ROOT}")
