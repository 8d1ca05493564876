fuselab_module(table USES fuselab_results)
fuselab_embed(table kHeaderTemplate ${CMAKE_CURRENT_SOURCE_DIR}/header_template.h)
