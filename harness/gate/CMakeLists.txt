fuselab_module(gate USES fuselab_results fuselab_compile PRIVATE benchmark::benchmark)
