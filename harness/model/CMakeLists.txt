fuselab_module(model USES fuselab_tune fuselab_host)
add_subdirectory(import)
