/* What all operators of the library share. Any thread may call any function. */
#ifndef PREFIX_API_H
#define PREFIX_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(performance-enum-size): this is C. */
typedef enum prefix_status {
  PREFIX_OK,
  PREFIX_INVALID_ARGUMENT,
  /* No variant was checked for such a layer, with what the options accept. */
  PREFIX_NO_VARIANT,
  PREFIX_BUILD_FAILED,
  PREFIX_DEVICE_ERROR,
  PREFIX_OUT_OF_MEMORY
} prefix_status;

typedef enum prefix_match { PREFIX_EXACT = 1, PREFIX_NEAREST, PREFIX_FALLBACK } prefix_match;

/* The `padding` of a window. With PREFIX_VALID, `pads` may give the top, bottom, left and right. */
enum { PREFIX_VALID, PREFIX_SAME };
/* NOLINTEND(performance-enum-size) */

/* Says why the calling thread's last call failed. */
const char* prefix_error(void);

/* Your values of a tensor, or with a null name of all inputs, lie between these. */
typedef struct prefix_range {
  const char* tensor;
  double low, high;
} prefix_range;

/* Zeros are the defaults, and so is a null pointer in place of the options. */
typedef struct prefix_options {
  /* The device's key in the table, and its driver. By default the library finds both. */
  const char* device;
  const char* driver;
  /* The device is an emulator. Choices made from instruction counts are served only then. */
  bool emulated;
  /* A kernel that was checked under an allowance is served only if you accept it here. */
  bool half_arithmetic, half_sums, relaxed_accuracy, padding, layouts;
  double accuracy_ulp, accuracy_abs;
  double tolerance_abs, tolerance_rel;
  const prefix_range* ranges;
  size_t range_count;
  /* An existing folder of your own, which keeps built OpenCL programs from one process to the next. */
  const char* cache_folder;
} prefix_options;

/* Must call task(data, i) for each i below count, on threads that run at once, and wait for them. */
typedef void (*prefix_run_threads)(void* pool, void (*task)(void* data, size_t i), void* data, size_t count);

typedef struct prefix_context prefix_context;
typedef struct prefix_layer prefix_layer;

/* Kernels go to this cl_command_queue, which must be in order. Tensors are then cl_mem buffers. */
prefix_status prefix_open_opencl(void* queue, const prefix_options* options, prefix_context** context);
/* Tensors are then pointers. Without `run_threads`, each launch starts its own threads. */
prefix_status prefix_open_neon(prefix_run_threads run_threads, void* pool, const prefix_options* options,
                               prefix_context** context);
/* Layers may outlive their context. Both functions take null. */
void prefix_close(prefix_context* context);
void prefix_destroy(prefix_layer* layer);

typedef struct prefix_activation {
  int32_t type;
  /* If both are 0, an activation whose constants are optional has its usual ones. */
  float a, b;
} prefix_activation;

/* What a layer's parameters may say of each tensor. */
typedef struct prefix_tensor {
  /* 0 for the type that follows from the layer's. */
  int32_t dtype;
  /* A quantized tensor needs these. With `per_channel`, weights have `scales`, one for each output channel.
   */
  float scale;
  int32_t zero_point;
  const float* scales;
  /* In elements: before the first element, and between rows. */
  int64_t offset, gap;
} prefix_tensor;

/* Its texts live as long as the program. */
typedef struct prefix_choice {
  prefix_match match;
  /* It was measured with another driver. */
  bool stale;
  const char* kernel;
  const char* parameters;
  /* The entry that it comes from. */
  const char* device;
  const char* case_id;
} prefix_choice;

prefix_status prefix_chosen(const prefix_layer* layer, prefix_choice* choice);

typedef struct prefix_tensor_info {
  int32_t dtype;
  /* 0 for a tensor that the layer does not have. */
  int64_t elements;
  /* Slowest first, and then zeros. */
  int64_t shape[6];
  /* What its buffer must hold, with the kernel's padding or layout. */
  size_t bytes;
  /* False for a constant that may be freed once it is packed. */
  bool is_used_by_run;
} prefix_tensor_info;

prefix_status prefix_describe(const prefix_layer* layer, const char* tensor, prefix_tensor_info* info);
/* These copy between a dense tensor and the content of its buffer, both in the host's memory. */
prefix_status prefix_to_layout(const prefix_layer* layer, const char* tensor, const void* dense,
                               void* content);
prefix_status prefix_from_layout(const prefix_layer* layer, const char* tensor, const void* content,
                                 void* dense);

/* Waits for the layer's last run, and gives the time of its kernels. An OpenCL queue needs profiling for it.
 */
prefix_status prefix_nanoseconds(prefix_layer* layer, int64_t* nanoseconds);

#ifdef __cplusplus
}
#endif

#endif
