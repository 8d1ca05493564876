find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
find_path(GEMMLOWP_INCLUDE_DIR fixedpoint/fixedpoint.h PATH_SUFFIXES gemmlowp REQUIRED)
find_path(ONNX_TEST_DATA node/test_relu/model.onnx PATHS /usr/share/libonnx-testdata/data REQUIRED)
# The distribution's Python comes first, since it has the packages that set-up installs.
find_program(FUSELAB_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(fuselab-unit-tests ${sources})
target_link_libraries(fuselab-unit-tests PRIVATE fuselab_modules GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})
target_include_directories(fuselab-unit-tests SYSTEM PRIVATE ${GEMMLOWP_INCLUDE_DIR})
target_compile_definitions(fuselab-unit-tests PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}")
if(NOT FUSELAB_SANITIZE)
  # Most of the time goes into compiling the tests, not into running them.
  target_compile_options(fuselab-unit-tests PRIVATE -O0)
endif()
add_executable(fuselab-fake-worker fake_worker/main.cpp)
target_link_libraries(fuselab-fake-worker PRIVATE fuselab_worker)
add_dependencies(fuselab-unit-tests fuselab_workers fuselab-fake-worker)
add_test(NAME unit COMMAND fuselab-unit-tests)

add_executable(fuselab-reference-bench bench/reference.cpp)
target_link_libraries(fuselab-reference-bench PRIVATE fuselab_spec benchmark::benchmark)

file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "test_" "cli." name ${name})
  add_test(NAME ${name} COMMAND ${FUSELAB_PYTHON} -B -m pytest -q -rsfE -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT FUSELAB=$<TARGET_FILE:fuselab>)
endforeach()

# The whole corpus takes too long for this, and has scripts/corpus.sh.
add_test(NAME corpus COMMAND ${FUSELAB_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/corpus/score.py $<TARGET_FILE:fuselab>
                             --only "^(activation[.](vectors|lrelu)|matmul[.]tiles)([.]|$)" --cache-dir ${CMAKE_CURRENT_BINARY_DIR}/cache)
set_tests_properties(corpus PROPERTIES PROCESSORS 2)
