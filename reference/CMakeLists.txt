add_subdirectory(tensor)
add_subdirectory(common)
add_subdirectory(glue)
fuselab_module(reference USES fuselab_reference_common)
