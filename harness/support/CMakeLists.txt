fuselab_module(support USES fuselab_tensor fmt::fmt Threads::Threads PRIVATE PkgConfig::xxhash)
