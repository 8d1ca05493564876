# Runs inside cpack. Its own search for libraries would take in the AArch64 worker, and ask for libc6:arm64.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(scratch ${CPACK_FUSELAB_BUILD}/packaging)
  file(WRITE ${scratch}/debian/control "")
  execute_process(
    COMMAND dpkg-shlibdeps -O ../fuselab ../fuselab-worker ../fuselab-count
    WORKING_DIRECTORY ${scratch}
    OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "shlibs:Depends=" ", " libraries "${libraries}")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS "${libraries}")
endif()
