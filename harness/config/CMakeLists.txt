fuselab_module(config USES fuselab_support fuselab_reference fuselab_protocol nlohmann_json::nlohmann_json PkgConfig::muparser)
