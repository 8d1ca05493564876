// ACTIVATE(T, x) applies the activation that ACTIVATION_TYPE, A_VAL and B_VAL select.
// T is the type of x: float or half, scalar or vector. x is evaluated several times, so pass a variable.
// A compiler fuses a * b + c where the hardware can. Elsewhere, as on Adreno, fma() is slow software.
#pragma once

#define ACTIVATE(T, x) ACTIVATION_EXPANDED(ACTIVATION_TYPE, T, (x))
#define ACTIVATION_EXPANDED(name, T, x) ACTIVATION_PASTED(name, T, x)
#define ACTIVATION_PASTED(name, T, x) (ACTIVATION_##name(T, x))

// These use fmin and fmax because min and max are undefined for an infinite operand.
#define ACTIVATION_identity(T, x) x
#define ACTIVATION_relu(T, x) fmax(x, (T)(0.0f))
#define ACTIVATION_brelu(T, x) fmin(fmax(x, (T)(0.0f)), (T)(A_VAL))
#define ACTIVATION_lu_brelu(T, x) fmin(fmax(x, (T)(B_VAL)), (T)(A_VAL))
#define ACTIVATION_lrelu(T, x) x > (T)(0.0f) ? x : (T)(A_VAL) * x
#define ACTIVATION_abs(T, x) fabs(x)
#define ACTIVATION_square(T, x) (x * x)
#define ACTIVATION_sqrt(T, x) sqrt(x)
#define ACTIVATION_linear(T, x) ((T)(A_VAL) * x + (T)(B_VAL))
#define ACTIVATION_logistic(T, x) (T)(1.0f) / ((T)(1.0f) + exp(-x))
#define ACTIVATION_tanh(T, x) (T)(A_VAL) * tanh((T)(B_VAL) * x)
#define ACTIVATION_elu(T, x) x >= (T)(0.0f) ? x : (T)(A_VAL) * expm1(x)
#define ACTIVATION_hard_sigmoid(T, x) fmin(fmax(ACTIVATION_linear(T, x), (T)(0.0f)), (T)(1.0f))

// ln(1 + e^x) as written overflows.
#define ACTIVATION_srelu(T, x) fmax(x, (T)(0.0f)) + log1p(exp(-fabs(x)))

// x times a gate from 0 to 1. Where the gate is shut, x is held finite, since infinity times 0 is NaN.
#define ACTIVATION_hard_swish(T, x) \
  fmax(x, (T)(-3.0f)) * (fmin(fmax(x, (T)(-3.0f)) + (T)(3.0f), (T)(6.0f)) * (T)(1.0f / 6.0f))
#define ACTIVATION_swish(T, x) \
  (T)(A_VAL) * x < (T)(-128.0f) ? (T)(0.0f) : x / ((T)(1.0f) + exp((T)(-(A_VAL)) * x))
#define ACTIVATION_gelu(T, x) (T)(0.5f) * fmax(x, (T)(-16.0f)) * ((T)(1.0f) + erf((T)(0.707106781f) * x))
#define ACTIVATION_gelu_tanh(T, x) \
  fmax(x, (T)(-16.0f)) / ((T)(1.0f) + exp(x * (x * x * (T)(-0.0713548163f) + (T)(-1.59576912f))))
