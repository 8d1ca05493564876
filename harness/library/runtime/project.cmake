# Tuned kernels as a library, written by `fuselab table`. It needs a C++20 compiler, and nothing of fuselab.
cmake_minimum_required(VERSION 3.22)
project(prefix_library LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# It sets has_opencl, and neon_arch if there are kernels for this processor.
include(table.cmake)
set(has_neon OFF)
if(neon_arch)
  set(has_neon ON)
endif()
option(PREFIX_OPENCL "Build the OpenCL kernels" ${has_opencl})
option(PREFIX_NEON "Build the NEON kernels" ${has_neon})
option(PREFIX_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})
if(NOT PREFIX_OPENCL AND NOT PREFIX_NEON)
  message(FATAL_ERROR "Nothing to build for ${CMAKE_SYSTEM_PROCESSOR}. NEON kernels need a toolchain for Arm: "
                      "add --toolchain ${PROJECT_SOURCE_DIR}/aarch64.cmake or armv7.cmake, or use your own.")
endif()

find_package(Threads REQUIRED)
add_library(prefix_library src/operators.cpp src/context.cpp src/layer.cpp src/plan.cpp src/quantization.cpp
                           src/activation_function.cpp src/arithmetic.cpp)
set_source_files_properties(src/neon_table.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ${PREFIX_OPENCL})
target_include_directories(prefix_library PUBLIC include)
target_link_libraries(prefix_library PRIVATE Threads::Threads)
# Formulas must give what they gave in the checks.
target_compile_options(prefix_library PRIVATE -ffp-contract=off -fno-fast-math -fno-math-errno)
set_target_properties(prefix_library PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(PREFIX_OPENCL)
  find_package(OpenCL REQUIRED)
  target_sources(prefix_library PRIVATE src/opencl.cpp src/opencl_programs.cpp src/opencl_table.cpp)
  target_link_libraries(prefix_library PUBLIC OpenCL::OpenCL)
else()
  target_compile_definitions(prefix_library PUBLIC PREFIX_WITHOUT_OPENCL)
endif()

# Builds of one source share its names. So each is linked into an object that shows only its entries, renamed.
function(prefix_add_build name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINK;ENTRIES")
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  foreach(variable compiled target wanted renamed)
    unset(${variable})
  endforeach()
  if(ARG_SOURCES)
    add_library(${name} OBJECT ${ARG_SOURCES})
    target_compile_options(${name} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-gnu-unique>)
    set(compiled $<TARGET_OBJECTS:${name}>)
    set(target ${name})
  endif()
  foreach(entry ${ARG_ENTRIES})
    list(APPEND wanted -u ${entry})
    list(APPEND renamed --redefine-sym ${entry}=${name}_${entry} --keep-global-symbol ${name}_${entry})
  endforeach()
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${CMAKE_LINKER} -r ${wanted} -o ${object}.all ${compiled} --start-group ${ARG_LINK} --end-group
    COMMAND ${CMAKE_OBJCOPY} --remove-section .group ${renamed} ${object}.all ${object}
    DEPENDS ${target} ${compiled} ${ARG_LINK}
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(prefix_library PRIVATE ${object})
endfunction()

if(PREFIX_NEON)
  enable_language(C ASM)
  target_sources(prefix_library PRIVATE src/neon.cpp src/neon_table.cpp)
  if(neon_arch STREQUAL "armv7")
    # Vectors are passed in NEON's registers.
    target_compile_options(prefix_library PRIVATE -march=armv7-a -mfpu=neon-vfpv4 -Wno-psabi)
  endif()
  include(neon.cmake)
else()
  target_compile_definitions(prefix_library PUBLIC PREFIX_WITHOUT_NEON)
endif()

if(NOT PREFIX_TESTS)
  return()
endif()
enable_testing()
add_library(prefix_examples OBJECT tests/example.cpp tests/examples.cpp)
set_target_properties(prefix_examples PROPERTIES UNITY_BUILD ON)
target_link_libraries(prefix_examples PUBLIC prefix_library Threads::Threads)
target_include_directories(prefix_examples PUBLIC src)
target_compile_definitions(prefix_examples PRIVATE PREFIX_TEST_VALUES="${PROJECT_SOURCE_DIR}/tests/values")

# A cross build has no compiled GoogleTest, but Debian's package has the sources too.
find_package(GTest QUIET)
find_path(PREFIX_GOOGLETEST googletest/src/gtest-all.cc PATHS /usr/src/googletest NO_CMAKE_FIND_ROOT_PATH)
if(NOT GTest_FOUND AND PREFIX_GOOGLETEST)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  add_subdirectory(${PREFIX_GOOGLETEST} googletest EXCLUDE_FROM_ALL)
elseif(NOT GTest_FOUND)
  message(FATAL_ERROR "The tests need GoogleTest. Install it, or add -DPREFIX_TESTS=OFF.")
endif()
add_executable(prefix_tests tests/tests.cpp)
target_link_libraries(prefix_tests PRIVATE prefix_examples GTest::gtest_main)
add_test(NAME prefix_tests COMMAND prefix_tests)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(prefix_benchmark tests/benchmark.cpp)
  target_link_libraries(prefix_benchmark PRIVATE prefix_examples benchmark::benchmark)
else()
  message(STATUS "Google Benchmark was not found, so prefix_benchmark is left out")
endif()
