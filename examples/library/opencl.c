// Runs three layers of MobileNetV2 through its library, from standard input to standard output.
#include <CL/cl.h>
#include <stdio.h>
#include <tuned.h>
static const tuned_conv_params conv = {
    .shape = {1, 7, 7, 576}, .kernel_size = {1, 1}, .out_channels = 160, .has_bias = true};
static const tuned_depthwise_params depthwise = {.shape = {1, 7, 7, 960},
                                                 .kernel_size = {3, 3},
                                                 .padding = TUNED_SAME,
                                                 .has_bias = true,
                                                 .activation = {TUNED_BRELU, 6, 0}};
static const tuned_elementwise_params add = {.shape = {1, 7, 7, 160}};
static const size_t sizes[] = {28224, 92160, 160, 47040, 8640, 960, 7840, 7840, 7840, 47040, 7840};
static float host[92160];
int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    return 1;
  cl_context cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(cl, device, 0, NULL);
  cl_mem t[11];  // Eight inputs, and then three outputs.
  for (int i = 0; i < 11; ++i) {
    if (i < 8 && fread(host, 4, sizes[i], stdin) != sizes[i]) return 1;
    t[i] = clCreateBuffer(cl, CL_MEM_COPY_HOST_PTR, 4 * sizes[i], host, NULL);
  }
  tuned_context* context;
  tuned_layer *a, *b, *c;
  if (tuned_open_opencl(queue, NULL, &context) || tuned_conv_create(context, &conv, &a) ||
      tuned_depthwise_create(context, &depthwise, &b) || tuned_elementwise_create(context, &add, &c) ||
      tuned_conv_pack(a, t[1], t[2], NULL) || tuned_conv_run(a, t[0], NULL, t[8]) ||
      tuned_depthwise_pack(b, t[4], t[5]) || tuned_depthwise_run(b, t[3], t[9]) ||
      tuned_elementwise_run(c, t[6], t[7], t[10]))
    return fprintf(stderr, "%s\n", tuned_error()), 1;
  for (int i = 8; i < 11; ++i) {
    if (clEnqueueReadBuffer(queue, t[i], CL_TRUE, 0, 4 * sizes[i], host, 0, NULL, NULL)) return 1;
    fwrite(host, 4, sizes[i], stdout);
  }
}
