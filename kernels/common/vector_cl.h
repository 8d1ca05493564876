// Names for vectors of VEC_SIZE lanes (1, 2, 4, 8 or 16). With one lane they are the scalar types.
#pragma once

// These expand their arguments before they are pasted. OpenCL C 1.2 has no variadic macros.
#define EXPANDED(macro, argument) macro(argument)
#define JOIN(left, right) PASTED(left, right)
#define PASTED(left, right) left##right
#define CONVERT_NAME(type) convert_##type
#define CONVERT_SAT_NAME(type) convert_##type##_sat
#define AS_NAME(type) as_##type
#define VLOAD_NAME(lanes) vload##lanes
#define VSTORE_NAME(lanes) vstore##lanes

// VLOAD and VSTORE take element-aligned pointers of any type and address space, private arrays included.
#if VEC_SIZE == 1
#define VEC_SUFFIX
#define VLOAD(pointer) (*(pointer))
#define VSTORE(value, pointer) (*(pointer) = (value))
#else
#define VEC_SUFFIX VEC_SIZE
#define VLOAD(pointer) EXPANDED(VLOAD_NAME, VEC_SIZE)(0, pointer)
#define VSTORE(value, pointer) EXPANDED(VSTORE_NAME, VEC_SIZE)(value, 0, pointer)
#endif

// Each takes a scalar type: VECTOR(int) is int4, and CONVERT(int, x) is convert_int4(x).
#define VECTOR(type) JOIN(type, VEC_SUFFIX)
#define CONVERT(type, value) EXPANDED(CONVERT_NAME, VECTOR(type))(value)
#define CONVERT_SAT(type, value) EXPANDED(CONVERT_SAT_NAME, VECTOR(type))(value)
#define REINTERPRET(type, value) EXPANDED(AS_NAME, VECTOR(type))(value)

typedef VECTOR(float) floatv;
typedef VECTOR(int) intv;
#if !defined(__EMBEDDED_PROFILE__) || defined(cles_khr_int64) || defined(__opencl_c_int64)
typedef VECTOR(long) longv;
#endif
