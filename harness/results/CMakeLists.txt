fuselab_module(results USES fuselab_check fuselab_measure)
target_compile_definitions(fuselab_results PUBLIC FUSELAB_VERSION="${PROJECT_VERSION}")
