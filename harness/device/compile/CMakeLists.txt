fuselab_module(compile USES fuselab_spec fuselab_device)
fuselab_embed(compile kOpenClBuiltins ${CMAKE_CURRENT_SOURCE_DIR}/opencl_builtins.cl)
