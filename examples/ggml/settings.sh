# shellcheck shell=bash
# Makes the runtime that fetch.sh installed the only OpenCL driver.
export OCL_ICD_VENDORS=$PWD/build/examples/ggml/vendors LD_LIBRARY_PATH=$PWD/build/examples/ggml/intel/lib
