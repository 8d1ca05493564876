fuselab_module(spec USES fuselab_support fuselab_reference nlohmann_json::nlohmann_json)
file(GLOB formula_sources CONFIGURE_DEPENDS formula/*.cpp)
target_sources(fuselab_spec PRIVATE ${formula_sources})
