fuselab_module(search USES fuselab_reference)
target_link_libraries(fuselab_search PRIVATE Eigen3::Eigen)
target_compile_definitions(fuselab_search PRIVATE NDEBUG)
