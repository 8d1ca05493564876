find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions/students_t.hpp REQUIRED)
fuselab_module(compare USES fuselab_results)
target_include_directories(fuselab_compare SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
