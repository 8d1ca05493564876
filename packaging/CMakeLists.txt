include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The program finds its workers and kernels beside itself, so it lives with them and bin/ has a link.
set(home lib/fuselab)
set(data ${CMAKE_INSTALL_DATADIR}/fuselab)
function(install_link target link)
  file(RELATIVE_PATH relative /${link}/.. /${target})
  get_filename_component(folder ${link} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${relative} ${CMAKE_CURRENT_BINARY_DIR}/${link} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${link} DESTINATION ${folder})
endfunction()

install(TARGETS fuselab fuselab-worker fuselab-count DESTINATION ${home})
install(PROGRAMS ${PROJECT_BINARY_DIR}/fuselab-worker-aarch64 ${PROJECT_BINARY_DIR}/fuselab-worker-armv7
        DESTINATION ${home} OPTIONAL)
install(PROGRAMS ../scripts/slurm.sh DESTINATION ${CMAKE_INSTALL_BINDIR} RENAME fuselab-slurm)
install(DIRECTORY ../operators ../kernels ../configs DESTINATION ${data} PATTERN .clang-tidy EXCLUDE)
install(FILES github-workflow.yml DESTINATION ${data})
install_link(${home}/fuselab ${CMAKE_INSTALL_BINDIR}/fuselab)
install_link(${data}/operators ${home}/operators)
install_link(${data}/kernels ${home}/kernels)
install_link(${data}/configs ${home}/configs)
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../README.md ../CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME fuselab)

set(manual ${CMAKE_CURRENT_BINARY_DIR}/fuselab.1)
add_custom_command(
  OUTPUT ${manual}
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:fuselab> -DVERSION=${PROJECT_VERSION} -DOUTPUT=${manual} -P
          ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake
  DEPENDS fuselab manual.cmake fuselab.1.in
  VERBATIM)
add_custom_target(fuselab_manual ALL DEPENDS ${manual})
install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

write_basic_package_version_file(fuselab-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES fuselab-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/fuselab-config-version.cmake DESTINATION lib/cmake/fuselab)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The fuselab project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Checks and tunes fused neural-network kernels")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "fuselab checks OpenCL and NEON kernels against a scalar reference, and times those that pass.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_FUSELAB_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/libraries.cmake)
# PoCL links each kernel that it builds, and so needs the C library's files for that.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-libopencl1 | libopencl1, pocl-opencl-icd | opencl-icd, libc6-dev")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", g++")
else()
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", g++-aarch64-linux-gnu, qemu-user")
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, oclgrind, slurm-client")
include(CPack)
