add_subdirectory(protocol)
add_subdirectory(worker)
add_subdirectory(compile)
fuselab_module(device USES fuselab_support fuselab_protocol)

# Where the cross compiler keeps the AArch64 loader and libraries, which QEMU needs.
if(FUSELAB_CROSS_CXX AND NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  execute_process(COMMAND ${FUSELAB_CROSS_CXX} -print-file-name=ld-linux-aarch64.so.1
                  OUTPUT_VARIABLE loader OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(aarch64_root ${loader}/../.. ABSOLUTE)
endif()
target_compile_definitions(fuselab_device PRIVATE FUSELAB_AARCH64_ROOT="${aarch64_root}")
