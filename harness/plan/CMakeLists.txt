fuselab_module(plan USES fuselab_config)
