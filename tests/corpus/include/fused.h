// FUSED(x) applies the case's activation to an OpenCL scalar or vector.
#pragma once

#include "join.h"

#define FUSED_identity(x) (x)
#define FUSED_relu(x) fmax(x, 0.0f)
#define FUSED_logistic(x) (1.0f / (1.0f + exp(-(x))))

#if RELU6_AS_RELU
#define FUSED_brelu(x) FUSED_relu(x)
#else
#define FUSED_brelu(x) clamp(x, 0.0f, A_VAL)
#endif

#if ACTIVATION_DROPPED
#define FUSED(x) (x)
#else
#define FUSED(x) JOIN(FUSED_, ACTIVATION_TYPE)(x)
#endif
