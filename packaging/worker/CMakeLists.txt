# Only the worker, with any toolchain: for the OpenCL driver of a system that has no glibc. See docs/remote.md.
cmake_minimum_required(VERSION 3.22)
project(fuselab-worker LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
find_package(Threads REQUIRED)
# The OpenCL headers suit any system, but the rest of this machine's include folder does not.
find_path(OpenCL_INCLUDE_DIR CL/cl.h PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${OpenCL_INCLUDE_DIR}/CL ${PROJECT_BINARY_DIR}/include/CL SYMBOLIC)

get_filename_component(root ../.. ABSOLUTE)
file(GLOB sources CONFIGURE_DEPENDS ${root}/harness/device/worker/*.cpp)
add_executable(fuselab-worker ${sources})
set_target_properties(fuselab-worker PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON UNITY_BUILD ON
                                                UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(fuselab-worker PRIVATE ${root})
target_include_directories(fuselab-worker SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/include)
target_compile_definitions(fuselab-worker PRIVATE _FILE_OFFSET_BITS=64)
target_compile_options(fuselab-worker PRIVATE -ffp-contract=off)
# It is sent alone, so it may need only the system's C library.
target_link_libraries(fuselab-worker PRIVATE Threads::Threads ${CMAKE_DL_LIBS} -static-libstdc++ -s)
