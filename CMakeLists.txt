cmake_minimum_required(VERSION 3.22)
project(fuselab VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(FUSELAB_WERROR "Treat warnings as errors" OFF)
option(FUSELAB_TESTS "Build the tests" ON)
option(FUSELAB_SANITIZE "Build the driver and the tests with ASan and UBSan" OFF)

set(FUSELAB_WARNINGS -Wall -Wextra -Wpedantic -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 sees overlapping copies in plain std::string concatenation.
  list(APPEND FUSELAB_WARNINGS -Wno-restrict)
endif()
if(FUSELAB_WERROR)
  list(APPEND FUSELAB_WARNINGS -Werror)
endif()
# Fused multiply-adds would make a seed give other inputs on AArch64 than on x86-64.
add_compile_options(${FUSELAB_WARNINGS} -ffp-contract=off)
if(FUSELAB_SANITIZE)
  set(FUSELAB_SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
  # The worker runs inside QEMU and beside OpenCL drivers, and handles its own faults.
  set(sanitized "$<NOT:$<BOOL:$<TARGET_PROPERTY:FUSELAB_UNSANITIZED>>>")
  add_compile_options("$<${sanitized}:${FUSELAB_SANITIZERS}>")
  add_link_options("$<${sanitized}:${FUSELAB_SANITIZERS}>")
endif()

find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(muparser REQUIRED IMPORTED_TARGET muparser)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_path(OpenCL_INCLUDE_DIR CL/cl.h REQUIRED)

include(cmake/Modules.cmake)
add_subdirectory(reference)
add_subdirectory(harness)

# The program looks for the built-in kernels beside itself.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_BINARY_DIR}/kernels SYMBOLIC)
