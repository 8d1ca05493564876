find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_program(FLATC flatc REQUIRED)
fuselab_module(import USES fuselab_model ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(fuselab_import PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1)

# Written while configuring, so that the linter finds it without a build.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
execute_process(COMMAND ${FLATC} --cpp --scoped-enums -o ${generated}/new ${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs
                COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE ${generated}/new/tflite_generated.h ${generated}/tflite_generated.h ONLY_IF_DIFFERENT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tflite.fbs)
target_include_directories(fuselab_import SYSTEM PRIVATE ${generated})
# Without this, its headers would need its library.
target_compile_definitions(fuselab_import PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
