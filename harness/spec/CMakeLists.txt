fuselab_module(spec USES fuselab_support fuselab_reference nlohmann_json::nlohmann_json PRIVATE PkgConfig::muparser)
