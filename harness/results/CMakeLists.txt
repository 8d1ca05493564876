fuselab_module(results USES fuselab_check fuselab_device)
target_compile_definitions(fuselab_results PUBLIC FUSELAB_VERSION="${PROJECT_VERSION}")
