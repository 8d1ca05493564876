fuselab_module(results USES fuselab_spec fuselab_protocol)
target_compile_definitions(fuselab_results PUBLIC FUSELAB_VERSION="${PROJECT_VERSION}")
add_subdirectory(compare)
add_subdirectory(report)
