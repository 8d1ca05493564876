find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
fuselab_module(import USES fuselab_model ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(fuselab_import PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1)
