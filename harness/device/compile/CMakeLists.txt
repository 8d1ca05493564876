fuselab_module(compile USES fuselab_spec fuselab_device)
