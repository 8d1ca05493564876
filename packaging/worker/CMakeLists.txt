# Only the worker, with any toolchain: for the OpenCL driver of a system that has no glibc. See docs/remote.md.
cmake_minimum_required(VERSION 3.22)
project(fuselab-worker LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
find_package(Threads REQUIRED)
# The headers of OpenCL and fmt suit any system, but the rest of this machine's include folder does not.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
foreach(header CL/cl.h fmt/format.h)
  get_filename_component(library ${header} DIRECTORY)
  find_path(${library}_INCLUDE_DIR ${header} PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${${library}_INCLUDE_DIR}/${library} ${PROJECT_BINARY_DIR}/include/${library} SYMBOLIC)
endforeach()

get_filename_component(root ../.. ABSOLUTE)
add_executable(fuselab-worker)
foreach(part harness/device/worker reference/common reference)
  file(GLOB sources CONFIGURE_DEPENDS ${root}/${part}/*.cpp)
  target_sources(fuselab-worker PRIVATE ${sources})
  string(MAKE_C_IDENTIFIER ${part} group)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endforeach()
set_target_properties(fuselab-worker PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON UNITY_BUILD ON
                                                UNITY_BUILD_MODE GROUP)
target_include_directories(fuselab-worker PRIVATE ${root})
target_include_directories(fuselab-worker SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/include)
target_compile_definitions(fuselab-worker PRIVATE _FILE_OFFSET_BITS=64 FMT_HEADER_ONLY)
target_compile_options(fuselab-worker PRIVATE -ffp-contract=off)
# It is sent alone, so it may need only the system's C library.
target_link_libraries(fuselab-worker PRIVATE Threads::Threads ${CMAKE_DL_LIBS} -static-libstdc++ -s)
