fuselab_module(compile USES fuselab_plan fuselab_device)
