fuselab_module(protocol USES fuselab_reference)
# For launch.h, which is only a header: a worker links nothing of spec.
target_include_directories(fuselab_protocol INTERFACE ${PROJECT_BINARY_DIR}/include/spec)
