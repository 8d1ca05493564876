fuselab_module(tune USES fuselab_gate PRIVATE Eigen3::Eigen ZLIB::ZLIB)
target_compile_definitions(fuselab_tune PRIVATE EIGEN_NO_DEBUG)
fuselab_embed(tune kTableLookup ${CMAKE_CURRENT_SOURCE_DIR}/table_lookup.h)
