fuselab_module(support USES fuselab_tensor fmt::fmt PkgConfig::xxhash Threads::Threads)
