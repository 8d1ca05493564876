fuselab_module(check USES fuselab_plan)
