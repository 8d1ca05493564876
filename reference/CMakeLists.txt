add_subdirectory(tensor)
add_subdirectory(common)
add_subdirectory(host)
fuselab_module(reference USES fuselab_reference_common PRIVATE fmt::fmt-header-only)
