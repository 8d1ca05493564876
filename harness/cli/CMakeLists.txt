fuselab_module(cli USES fuselab_run EXCEPT main.cpp)
add_executable(fuselab main.cpp)
target_link_libraries(fuselab PRIVATE fuselab_cli CLI11::CLI11)
add_dependencies(fuselab fuselab_workers)
