fuselab_module(measure USES fuselab_support benchmark::benchmark)
