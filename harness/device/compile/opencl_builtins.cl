// OpenCL's built-in functions for instrumented builds, which run on the host with no driver.
//
// BUILTIN_name is the body of every overload of a function. opencl_ir.cpp defines those that a kernel
// calls. In a body, the arguments are a, b, c and d, the result is r, and `lanes` is the width of the name
// or else of a. A conversion also has `saturates` and `rounding`.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// These are in worker/traced_callbacks.cpp.
enum { kRead, kWrite, kAtomic };
void fuselab_access(size_t address, size_t bytes, int access, size_t from);
void fuselab_barrier(uint fences, size_t from);
void fuselab_synchronise(void);
uint fuselab_dimensions(void);
long fuselab_groups(uint dimension);
long fuselab_items(uint dimension);
long fuselab_group(uint dimension);
long fuselab_item(uint dimension);
int fuselab_image_size(size_t image, int dimension);
double fuselab_read_channel(size_t image, uint sampler, double x, double y, int channel, size_t from);
void fuselab_write_channel(size_t image, int x, int y, int channel, double value, size_t from);

#define DECLARE_ELEMENT(T, V) T __attribute__((overloadable)) element(V);
#define DECLARE_ELEMENTS(T) \
  DECLARE_ELEMENT(T, T)     \
  DECLARE_ELEMENT(T, T##2)  \
  DECLARE_ELEMENT(T, T##3) DECLARE_ELEMENT(T, T##4) DECLARE_ELEMENT(T, T##8) DECLARE_ELEMENT(T, T##16)
#define DECLARE_BOTH_SIGNS(T) DECLARE_ELEMENTS(T) DECLARE_ELEMENTS(u##T)
DECLARE_BOTH_SIGNS(char)
DECLARE_BOTH_SIGNS(short)
DECLARE_BOTH_SIGNS(int)
DECLARE_BOTH_SIGNS(long)
DECLARE_ELEMENTS(half)
DECLARE_ELEMENTS(float)
DECLARE_ELEMENTS(double)

typedef __int128 Wide;

#define ELEMENT(v) __typeof__(element(v))
#define LANE(v, i) ((private ELEMENT(v)*)&(v))[vec_step(v) == 1 ? 0 : (i)]
#define X LANE(a, i)
#define Y LANE(b, i)
#define Z LANE(c, i)
#define BITS(v) (8 * (int)sizeof(ELEMENT(v)))
#define IS_FLOAT(v) ((ELEMENT(v))0.5f != 0)
#define LOWEST(v) ((ELEMENT(v))(-1) < 0 ? -((Wide)1 << (BITS(v) - 1)) : 0)
#define HIGHEST(v) (LOWEST(v) + ((Wide)1 << BITS(v)) - 1)
#define UNSIGNED(x) ((ulong)(x) << (64 - BITS(a)) >> (64 - BITS(a)))
#define CALLER (size_t)__builtin_return_address(0)
#define ACCESS(pointer, count, access) \
  fuselab_access((size_t)(pointer), (count) * sizeof *(pointer), access, CALLER)

#define FOR_LANES(count) for (int i = 0; i < (int)(count); ++i)
#define EACH(value) FOR_LANES(vec_step(r)) LANE(r, i) = (ELEMENT(r))(value)
#define SATURATED(value) EACH(clamped(value, LOWEST(r), HIGHEST(r)))
#define TRUTH(condition) EACH((condition) ? (vec_step(r) == 1 ? 1 : -1) : 0)
#define SUM(value) \
  double sum = 0;  \
  FOR_LANES(lanes) sum += (value)
// The result, and a second one through the pointer b.
#define EACH_WITH(value, second)                    \
  ACCESS(b, 1, kWrite);                             \
  __typeof__(+*b) other;                            \
  FOR_LANES(vec_step(r)) LANE(other, i) = (second); \
  *b = other;                                       \
  EACH(value)

static Wide clamped(Wide value, Wide lowest, Wide highest) {
  return value < lowest ? lowest : value > highest ? highest : value;
}

static double rounded(double value, char rounding) {
  return rounding == 'e'   ? __builtin_rint(value)
         : rounding == 'p' ? __builtin_ceil(value)
         : rounding == 'n' ? __builtin_floor(value)
                           : __builtin_trunc(value);
}

// Moves the float at `bits`, which is the nearest to `value`, to the side that the rounding asks for.
static void round_directed(private void* bits, int size, double nearest, double value, char rounding) {
  if (rounding == 'e' || rounding == 0 || !(nearest < value || nearest > value)) return;
  const bool away = rounding == (value > 0 ? 'p' : 'n');
  const int step = (int)away - (int)(__builtin_fabs(nearest) > __builtin_fabs(value));
  if (size == 16) *(private ushort*)bits += step;
  if (size == 32) *(private uint*)bits += step;
}

static int exponent_of(double value) {
  return value != 0 && __builtin_isfinite(value) ? __builtin_ilogb(value) + 1 : 0;
}

// Work-items and synchronisation.
#define BUILTIN_get_work_dim r = fuselab_dimensions()
#define BUILTIN_get_local_id r = fuselab_item(a)
#define BUILTIN_get_group_id r = fuselab_group(a)
#define BUILTIN_get_global_id r = fuselab_group(a) * fuselab_items(a) + fuselab_item(a)
#define BUILTIN_get_local_size r = fuselab_items(a)
#define BUILTIN_get_enqueued_local_size BUILTIN_get_local_size
#define BUILTIN_get_num_groups r = fuselab_groups(a)
#define BUILTIN_get_global_size r = fuselab_groups(a) * fuselab_items(a)
#define BUILTIN_get_global_offset r = 0
#define BUILTIN_get_local_linear_id \
  r = (fuselab_item(2) * fuselab_items(1) + fuselab_item(1)) * fuselab_items(0) + fuselab_item(0)
#define BUILTIN_barrier fuselab_barrier(a, CALLER)
#define BUILTIN_work_group_barrier BUILTIN_barrier
#define BUILTIN_mem_fence
#define BUILTIN_read_mem_fence
#define BUILTIN_write_mem_fence
#define BUILTIN_prefetch

// The first item makes the copy, and the wait orders it as a barrier would.
#define COPY(to_stride, from_stride)                                            \
  r = 0;                                                                        \
  FOR_LANES(fuselab_item(0) + fuselab_item(1) + fuselab_item(2) == 0 ? c : 0) { \
    ACCESS(b + i * (from_stride), 1, kRead);                                    \
    const __auto_type value = +b[i * (from_stride)];                            \
    ACCESS(a + i * (to_stride), 1, kWrite);                                     \
    a[i * (to_stride)] = value;                                                 \
  }
#define BUILTIN_async_work_group_copy COPY(1, 1)
#define BUILTIN_async_work_group_strided_copy COPY(a_is_local ? 1 : d, a_is_local ? d : 1)
#define BUILTIN_wait_group_events fuselab_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE, CALLER)
#define RESULT_async_work_group_copy size_t
#define RESULT_async_work_group_strided_copy size_t
#define RESULT_wait_group_events int

// Only one item runs at a time.
#define ATOMIC(value)                     \
  if (!a_is_local) fuselab_synchronise(); \
  ACCESS(a, 1, kAtomic);                  \
  r = *a;                                 \
  *a = (value)
#define BUILTIN_atomic_add ATOMIC(r + b)
#define BUILTIN_atomic_sub ATOMIC(r - b)
#define BUILTIN_atomic_inc ATOMIC(r + 1)
#define BUILTIN_atomic_dec ATOMIC(r - 1)
#define BUILTIN_atomic_min ATOMIC(r < b ? r : b)
#define BUILTIN_atomic_max ATOMIC(r > b ? r : b)
#define BUILTIN_atomic_and ATOMIC(r& b)
#define BUILTIN_atomic_or ATOMIC(r | b)
#define BUILTIN_atomic_xor ATOMIC(r ^ b)
#define BUILTIN_atomic_xchg ATOMIC(b)
#define BUILTIN_atomic_cmpxchg ATOMIC(r == b ? c : r)

// Loads, stores and conversions.
#define LOAD(stride)                      \
  ACCESS(b + a * (stride), lanes, kRead); \
  FOR_LANES(lanes) LANE(r, i) = b[a * (stride) + i]
#define STORE(stride)                      \
  ACCESS(c + b * (stride), lanes, kWrite); \
  FOR_LANES(lanes) c[b * (stride) + i] = X
#define STORE_HALF(stride)                          \
  ACCESS(c + b * (stride), lanes, kWrite);          \
  FOR_LANES(lanes) {                                \
    half value = (half)X;                           \
    round_directed(&value, 16, value, X, rounding); \
    c[b * (stride) + i] = value;                    \
  }
#define BUILTIN_vload LOAD(lanes)
#define BUILTIN_vload_half LOAD(lanes)
#define BUILTIN_vloada_half LOAD(lanes == 3 ? 4 : lanes)
#define BUILTIN_vstore STORE(lanes)
#define BUILTIN_vstore_half STORE_HALF(lanes)
#define BUILTIN_vstorea_half STORE_HALF(lanes == 3 ? 4 : lanes)
#define BUILTIN_convert                                                                            \
  if (IS_FLOAT(r) || !(IS_FLOAT(a) || saturates)) {                                                \
    EACH(X);                                                                                       \
    FOR_LANES(IS_FLOAT(r) && rounding ? lanes : 0)                                                 \
    round_directed(&LANE(r, i), BITS(r), LANE(r, i), X, rounding);                                 \
  } else {                                                                                         \
    SATURATED(!IS_FLOAT(a) ? (Wide)X                                                               \
              : X != X     ? 0                                                                     \
                           : (Wide)__builtin_fmin(__builtin_fmax(rounded(X, rounding), -1e30), 1e30)); \
  }
#define BUILTIN_shuffle EACH(LANE(a, Y % lanes))
#define BUILTIN_shuffle2 EACH(Z / lanes % 2 == 0 ? LANE(a, Z % lanes) : LANE(b, Z % lanes))

// Images, with the nearest filter. A function with no sampler gets this one.
constant size_t sampler = CLK_ADDRESS_NONE;
size_t translate_sampler(int value) __asm__("__translate_sampler_initializer");
size_t translate_sampler(int value) { return value; }
#define READ_IMAGE \
  EACH(fuselab_read_channel(a, sampler, LANE(b, 0), vec_step(b) > 1 ? LANE(b, 1) : 0, i, CALLER))
#define WRITE_IMAGE \
  FOR_LANES(4) fuselab_write_channel(a, LANE(b, 0), vec_step(b) > 1 ? LANE(b, 1) : 0, i, Z, CALLER)
#define BUILTIN_read_imagef READ_IMAGE
#define BUILTIN_read_imageh READ_IMAGE
#define BUILTIN_read_imagei READ_IMAGE
#define BUILTIN_read_imageui READ_IMAGE
#define BUILTIN_write_imagef WRITE_IMAGE
#define BUILTIN_write_imageh WRITE_IMAGE
#define BUILTIN_write_imagei WRITE_IMAGE
#define BUILTIN_write_imageui WRITE_IMAGE
#define BUILTIN_get_image_width r = fuselab_image_size(a, 0)
#define BUILTIN_get_image_height r = fuselab_image_size(a, 1)
#define BUILTIN_get_image_dim EACH(fuselab_image_size(a, i))
#define RESULT_read_imagef float4
#define RESULT_read_imageh half4
#define RESULT_read_imagei int4
#define RESULT_read_imageui uint4
#define RESULT_write_imagef int
#define RESULT_write_imageh int
#define RESULT_write_imagei int
#define RESULT_write_imageui int
#define RESULT_get_image_width int
#define RESULT_get_image_height int
#define RESULT_get_image_dim int2

// Integers.
#define LOW_24(x) (LOWEST(a) < 0 ? (int)((uint)(x) << 8) >> 8 : (int)((x) & 0xffffff))
#define BUILTIN_abs EACH(X < 0 ? -(Wide)X : X)
#define BUILTIN_abs_diff EACH(X < Y ? (Wide)Y - X : (Wide)X - Y)
#define BUILTIN_add_sat SATURATED((Wide)X + Y)
#define BUILTIN_sub_sat SATURATED((Wide)X - Y)
#define BUILTIN_mad_sat SATURATED((Wide)X* Y + Z)
#define BUILTIN_hadd EACH(((Wide)X + Y) >> 1)
#define BUILTIN_rhadd EACH(((Wide)X + Y + 1) >> 1)
#define BUILTIN_mul_hi EACH((Wide)X* Y >> BITS(a))
#define BUILTIN_mad_hi EACH(((Wide)X * Y >> BITS(a)) + Z)
#define BUILTIN_mul24 EACH((long)LOW_24(X) * LOW_24(Y))
#define BUILTIN_mad24 EACH((long)LOW_24(X) * LOW_24(Y) + Z)
#define BUILTIN_clz EACH(X == 0 ? BITS(a) : __builtin_clzl(UNSIGNED(X)) - (64 - BITS(a)))
#define BUILTIN_ctz EACH(X == 0 ? BITS(a) : __builtin_ctzl(X))
#define BUILTIN_popcount EACH(__builtin_popcountl(UNSIGNED(X)))
#define BUILTIN_rotate EACH(UNSIGNED(X) << (Y & (BITS(a) - 1)) | UNSIGNED(X) >> (-Y & (BITS(a) - 1)))
#define BUILTIN_upsample EACH((long)X << BITS(a) | Y)
#define BUILTIN_arm_dot BUILTIN_dot
#define BUILTIN_arm_dot_acc \
  SUM((double)X* Y);        \
  r = (long)sum + c

// Comparisons and choices.
#define BUILTIN_min EACH(Y < X ? Y : X)
#define BUILTIN_max EACH(X < Y ? Y : X)
#define BUILTIN_clamp EACH(X > Z ? Z : X >= Y ? X : Y)
#define BUILTIN_select EACH((vec_step(c) == 1 ? Z != 0 : Z >> (BITS(c) - 1) != 0) ? Y : X)
#define BYTE(v) ((private uchar*)&(v))[i]
#define BUILTIN_bitselect FOR_LANES(sizeof r) BYTE(r) = (BYTE(a) & ~BYTE(c)) | (BYTE(b) & BYTE(c))
#define BUILTIN_any \
  SUM(X < 0);       \
  r = sum > 0
#define BUILTIN_all \
  SUM(X < 0);       \
  r = sum == lanes
#define BUILTIN_isequal TRUTH(X == Y)
#define BUILTIN_isnotequal TRUTH(X != Y)
#define BUILTIN_isgreater TRUTH(X > Y)
#define BUILTIN_isgreaterequal TRUTH(X >= Y)
#define BUILTIN_isless TRUTH(X < Y)
#define BUILTIN_islessequal TRUTH(X <= Y)
#define BUILTIN_islessgreater TRUTH(X<Y || X> Y)
#define BUILTIN_isordered TRUTH(X == X && Y == Y)
#define BUILTIN_isunordered TRUTH(X != X || Y != Y)
#define BUILTIN_isnan TRUTH(X != X)
#define BUILTIN_isinf TRUTH(__builtin_isinf((double)X))
#define BUILTIN_isfinite TRUTH(__builtin_isfinite((double)X))
#define BUILTIN_isnormal TRUTH(__builtin_isnormal(X))
#define BUILTIN_signbit TRUTH(__builtin_signbit((double)X))

// Floats are computed in double, and rounded once.
#define OF_ONE(function) EACH(__builtin_##function((double)X))
#define OF_TWO(function) EACH(__builtin_##function((double)X, (double)Y))
#define BUILTIN_fma EACH(BITS(r) == 32 ? __builtin_fmaf(X, Y, Z) : __builtin_fma(X, Y, Z))
#define BUILTIN_mad r = a * b + c
#define BUILTIN_acos OF_ONE(acos)
#define BUILTIN_acosh OF_ONE(acosh)
#define BUILTIN_asin OF_ONE(asin)
#define BUILTIN_asinh OF_ONE(asinh)
#define BUILTIN_atan OF_ONE(atan)
#define BUILTIN_atanh OF_ONE(atanh)
#define BUILTIN_cbrt OF_ONE(cbrt)
#define BUILTIN_ceil OF_ONE(ceil)
#define BUILTIN_cos OF_ONE(cos)
#define BUILTIN_cosh OF_ONE(cosh)
#define BUILTIN_erf OF_ONE(erf)
#define BUILTIN_erfc OF_ONE(erfc)
#define BUILTIN_exp OF_ONE(exp)
#define BUILTIN_exp2 OF_ONE(exp2)
#define BUILTIN_expm1 OF_ONE(expm1)
#define BUILTIN_fabs OF_ONE(fabs)
#define BUILTIN_floor OF_ONE(floor)
#define BUILTIN_ilogb OF_ONE(ilogb)
#define BUILTIN_log OF_ONE(log)
#define BUILTIN_log10 OF_ONE(log10)
#define BUILTIN_log1p OF_ONE(log1p)
#define BUILTIN_log2 OF_ONE(log2)
#define BUILTIN_logb OF_ONE(logb)
#define BUILTIN_rint OF_ONE(rint)
#define BUILTIN_round OF_ONE(round)
#define BUILTIN_sin OF_ONE(sin)
#define BUILTIN_sinh OF_ONE(sinh)
#define BUILTIN_sqrt OF_ONE(sqrt)
#define BUILTIN_tan OF_ONE(tan)
#define BUILTIN_tanh OF_ONE(tanh)
#define BUILTIN_trunc OF_ONE(trunc)
#define BUILTIN_atan2 OF_TWO(atan2)
#define BUILTIN_copysign OF_TWO(copysign)
#define BUILTIN_fdim OF_TWO(fdim)
#define BUILTIN_fmax OF_TWO(fmax)
#define BUILTIN_fmin OF_TWO(fmin)
#define BUILTIN_fmod OF_TWO(fmod)
#define BUILTIN_hypot OF_TWO(hypot)
#define BUILTIN_pow OF_TWO(pow)
#define BUILTIN_pown OF_TWO(pow)
#define BUILTIN_remainder OF_TWO(remainder)
#define BUILTIN_powr EACH(X < 0 ? NAN : __builtin_pow(X, Y))
#define BUILTIN_exp10 EACH(__builtin_pow(10, X))
#define BUILTIN_ldexp EACH(__builtin_ldexp(X, Y))
#define BUILTIN_rsqrt EACH(1 / __builtin_sqrt(X))
#define BUILTIN_recip EACH(1.0 / X)
#define BUILTIN_divide EACH((double)X / Y)
#define BUILTIN_sinpi EACH(__builtin_sin(M_PI* __builtin_remainder(X, 2)))
#define BUILTIN_cospi EACH(__builtin_cos(M_PI* __builtin_remainder(X, 2)))
#define BUILTIN_nan EACH(NAN)
#define BUILTIN_sign EACH(X > 0 ? 1 : X < 0 ? -1 : 0)
#define BUILTIN_step EACH(Y < X ? 0 : 1)
#define BUILTIN_mix EACH(X + ((double)Y - X) * Z)
#define BUILTIN_sincos EACH_WITH(__builtin_sin(X), __builtin_cos(X))
#define BUILTIN_modf EACH_WITH(X - __builtin_trunc(X), __builtin_trunc(X))
#define BUILTIN_fract EACH_WITH(X - __builtin_floor(X), __builtin_floor(X))
#define BUILTIN_frexp EACH_WITH(__builtin_ldexp(X, -exponent_of(X)), exponent_of(X))
#define BUILTIN_dot  \
  SUM((double)X* Y); \
  r = sum
#define BUILTIN_length \
  SUM((double)X* X);   \
  r = __builtin_sqrt(sum)
