fuselab_module(library USES fuselab_tune)

# What every generated library holds as it is. Those outside `runtime` are the harness's own, and include
# nothing but each other and the standard library.
file(GLOB shipped CONFIGURE_DEPENDS runtime/*)
foreach(file harness/spec/launch.h harness/spec/cpu_target.h harness/spec/work_split.h harness/tune/table_lookup.h
             harness/device/worker/cache_sweep.h harness/device/worker/opencl_properties.h
             reference/tensor/half.h reference/tensor/dtype.h
             reference/tensor/tensor.h reference/tensor/expected.h reference/common/arithmetic.h
             reference/common/bounded.h reference/common/sum.h reference/common/sum.cpp
             reference/common/arithmetic.cpp reference/common/activation_function.h
             reference/common/activation_function.cpp reference/common/quantization.h
             reference/common/quantization.cpp)
  list(APPEND shipped ${PROJECT_SOURCE_DIR}/${file})
endforeach()
# Each file's name and text, with a form feed after both.
string(ASCII 12 end)
set(bundle "")
foreach(file ${shipped})
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND bundle "${name}${end}${text}${end}")
endforeach()
file(CONFIGURE OUTPUT runtime.txt CONTENT "@bundle@" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shipped})
fuselab_embed(library kLibraryRuntime ${CMAKE_CURRENT_BINARY_DIR}/runtime.txt)
