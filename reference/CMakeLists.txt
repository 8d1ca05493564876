add_subdirectory(tensor)
add_subdirectory(common)
fuselab_module(reference USES fuselab_reference_common)
