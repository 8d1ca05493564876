fuselab_module(compare USES fuselab_results)
