// What DATA_TYPE is, in a form that #if can test.
#pragma once

#include "vector_cl.h"

// Bytes, whether it is a float type, and the type that holds it in registers. Without cl_khr_fp16 no
// variable may be a half, so halves are held as their bits.
#define ELEMENT_float(pick) pick(4, 1, float)
#define ELEMENT_half(pick) pick(2, 1, ushort)
#define ELEMENT_uchar(pick) pick(1, 0, uchar)
#define ELEMENT_char(pick) pick(1, 0, char)
#define ELEMENT_short(pick) pick(2, 0, short)
#define ELEMENT_int(pick) pick(4, 0, int)

#define PICK_BYTES(bytes, is_float, type) bytes
#define PICK_IS_HALF(bytes, is_float, type) (is_float && bytes == 2)
#define PICK_TYPE(bytes, is_float, type) type
#define ELEMENT_PASTED(type, pick) ELEMENT_##type(pick)
#define ELEMENT_EXPANDED(type, pick) ELEMENT_PASTED(type, pick)

#define STORED_BYTES ELEMENT_EXPANDED(DATA_TYPE, PICK_BYTES)
#define STORED_IS_HALF ELEMENT_EXPANDED(DATA_TYPE, PICK_IS_HALF)
#define STORED_TYPE ELEMENT_EXPANDED(DATA_TYPE, PICK_TYPE)

// VEC_SIZE elements as they lie in memory.
typedef VECTOR(STORED_TYPE) storedv;
