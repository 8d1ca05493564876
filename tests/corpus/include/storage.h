// Loads and stores f32 or f16 elements as floats in OpenCL.
#pragma once

#include "join.h"

#define LOAD_float(p, i) (p)[i]
#define LOAD_half(p, i) vload_half(i, p)
#define STORE_float(p, i, value) ((p)[i] = (value))
#define STORE_half(p, i, value) vstore_half(value, i, p)

#define LOAD(p, i) JOIN(LOAD_, DATA_TYPE)(p, i)
#define STORE(p, i, value) JOIN(STORE_, DATA_TYPE)(p, i, value)
