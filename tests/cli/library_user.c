// Uses the libraries of long_library.py as a program would, on extents and a quantization that were not
// tuned.
#include <mine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(truth) \
  ((truth) ? (void)0 : (printf("line %d: %s\nlast error: %s\n", __LINE__, #truth, mine_error()), exit(1)))

#ifdef MINE_WITHOUT_OPENCL
static int pool_calls;
static void in_turn(void* pool, void (*task)(void*, size_t), void* data, size_t count) {
  ++*(int*)pool;
  while (count-- > 0) task(data, count);
}
static mine_status open_with(mine_options options, mine_context** context) {
  options.emulated = true;
  return mine_open_neon(in_turn, &pool_calls, &options, context);
}
static void* upload(void* content, size_t bytes) { return memcpy(malloc(bytes), content, bytes); }
static void download(void* memory, void* content, size_t bytes) { memcpy(content, memory, bytes); }
#else
#include <CL/cl.h>
#include <other.h>
static cl_context cl;
static cl_command_queue queue;
static mine_status open_with(mine_options options, mine_context** context) {
  if (!queue) {
    cl_platform_id platform;
    cl_device_id device;
    EXPECT(!clGetPlatformIDs(1, &platform, NULL) &&
           !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(cl, device, 0, NULL);
  }
  options.cache_folder = "programs";
  return mine_open_opencl(queue, &options, context);
}
static void* upload(void* content, size_t bytes) {
  return clCreateBuffer(cl, CL_MEM_COPY_HOST_PTR, bytes, content, NULL);
}
static void download(void* memory, void* content, size_t bytes) {
  EXPECT(!clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, content, 0, NULL, NULL));
}
#endif

static float dense[4096], content[8192];

static size_t bytes_of(const mine_layer* layer, const char* tensor) {
  mine_tensor_info info;
  EXPECT(!mine_describe(layer, tensor, &info) && info.bytes <= sizeof content);
  return info.bytes;
}

// Each run has new buffers, whose addresses a `prepare` must get again.
static void expect_relu(const mine_context* context, mine_activation_params params, const char* kernel,
                        int count) {
  mine_layer* layer;
  mine_choice choice;
  params.activation.type = MINE_RELU;
  EXPECT(!mine_activation_create(context, &params, &layer) && !mine_chosen(layer, &choice));
  EXPECT(choice.match == MINE_NEAREST && !choice.stale && !strcmp(choice.kernel, kernel));
  for (int run = 0; run < 2; ++run) {
    for (int i = 0; i < count; ++i) dense[i] = (float)(i % 7 - 3 + run);
    EXPECT(!mine_to_layout(layer, "src", dense, content));
    void* src = upload(content, bytes_of(layer, "src"));
    void* dst = params.in_place ? src : upload(content, bytes_of(layer, "dst"));
    if (!params.in_place) EXPECT(mine_activation_run(layer, src, src) == MINE_INVALID_ARGUMENT);
    EXPECT(!mine_activation_run(layer, src, dst));
    download(dst, content, bytes_of(layer, "dst"));
    EXPECT(!mine_from_layout(layer, "dst", content, dense));
    for (int i = 0; i < count; ++i) EXPECT(dense[i] == (i % 7 + run > 3 ? i % 7 - 3 + run : 0));
  }
  mine_destroy(layer);
}

// With all products 2 * 1, a channel's sum is 2 * 24, and its scale makes that 12 or 24.
static void expect_quantized(const mine_context* context) {
  float scales[100];
  signed char bytes[2400];
  for (int i = 0; i < 100; ++i) scales[i] = i % 2 ? 0.5F : 0.25F;
  mine_fully_connected_params params = {.dtype = MINE_QASYMM8_SIGNED,
                                        .shape = {3, 24},
                                        .out_channels = 100,
                                        .per_channel = true,
                                        .src = {.scale = 2, .zero_point = 5},
                                        .weights = {.scales = scales}};
  mine_layer* layer;
  EXPECT(mine_fully_connected_create(context, &params, &layer) == MINE_INVALID_ARGUMENT &&
         strstr(mine_error(), "dst"));
  params.dst = (mine_tensor){.scale = 2, .zero_point = -7};
  EXPECT(!mine_fully_connected_create(context, &params, &layer));
  void* weights = upload(memset(bytes, 1, 2400), 2400);
  void* src = upload(memset(bytes, 7, 72), 72);
  void* dst = upload(bytes, 300);
  EXPECT(mine_fully_connected_run(layer, src, dst) == MINE_INVALID_ARGUMENT &&
         strstr(mine_error(), "packed"));
  EXPECT(mine_activation_run(layer, src, dst) == MINE_INVALID_ARGUMENT);
  EXPECT(mine_fully_connected_pack(layer, weights, weights) == MINE_INVALID_ARGUMENT &&
         strstr(mine_error(), "bias"));
  EXPECT(!mine_fully_connected_pack(layer, weights, NULL) && !mine_fully_connected_run(layer, src, dst));
  download(dst, bytes, 300);
  for (int i = 0; i < 300; ++i) EXPECT(bytes[i] == (i % 2 ? 24 : 12) - 7);
#ifndef MINE_WITHOUT_OPENCL
  EXPECT(mine_fully_connected_run(layer, src, upload(bytes, 299)) == MINE_INVALID_ARGUMENT &&
         strstr(mine_error(), "300"));
#endif
  mine_destroy(layer);
}

static mine_status look_up(const mine_context* context, mine_activation_params params, mine_choice* choice) {
  params.activation.type = MINE_RELU;
  return mine_activation_lookup(context, &params, choice);
}

int main(void) {
  mine_context *plain, *accepting, *updated;
  EXPECT(!open_with((mine_options){0}, &plain) && !open_with((mine_options){.layouts = true}, &accepting));
  EXPECT(!open_with((mine_options){.driver = "a later one"}, &updated));
  expect_relu(plain, (mine_activation_params){.shape = {94}}, "steps", 94);
  expect_relu(plain, (mine_activation_params){.shape = {5, 9}, .src = {.offset = 3, .gap = 2}}, "strided",
              45);
  expect_relu(plain, (mine_activation_params){.shape = {2, 3, 9}, .in_place = true}, "in_place", 54);
  expect_relu(accepting, (mine_activation_params){.shape = {1, 2, 5, 6}}, "blocks", 60);
  expect_quantized(plain);

  mine_choice choice;
  EXPECT(!look_up(updated, (mine_activation_params){.shape = {64}}, &choice) && choice.stale &&
         choice.match == MINE_EXACT);
  // These lack an allowance, break `requires`, and are larger than anything that was checked.
  EXPECT(look_up(plain, (mine_activation_params){.shape = {1, 2, 5, 6}}, &choice) == MINE_NO_VARIANT);
  EXPECT(look_up(plain, (mine_activation_params){.shape = {95}}, &choice) == MINE_NO_VARIANT);
  EXPECT(look_up(plain, (mine_activation_params){.shape = {1 << 29}}, &choice) == MINE_NO_VARIANT);
  EXPECT(look_up(plain, (mine_activation_params){.shape = {-2}}, &choice) == MINE_INVALID_ARGUMENT);
  EXPECT(look_up(plain, (mine_activation_params){.shape = {1LL << 30, 1LL << 30}, .src = {.gap = 1}},
                 &choice) == MINE_INVALID_ARGUMENT);
  EXPECT(look_up(NULL, (mine_activation_params){.shape = {64}}, &choice) == MINE_INVALID_ARGUMENT);
#ifdef MINE_WITHOUT_OPENCL
  EXPECT(pool_calls > 0);
#else
  other_context* other;
  other_choice chosen;
  const other_activation_params params = {.shape = {64}, .activation = {.type = OTHER_RELU}};
  EXPECT(!other_open_opencl(queue, NULL, &other) && !other_activation_lookup(other, &params, &chosen));
  other_close(other);
#endif
  mine_close(plain);
  mine_close(accepting);
  mine_close(updated);
}
