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

// In float, two minimax fits cost half of what erf and log1p do. Half is too coarse for their coefficients.
#define ACTIVATION_IN_HALF(T) (sizeof(T) == 2 * vec_step(T))
#define ACTIVATION_TERMS(T, x, a, b, c, d, rest) \
  (((((rest) * x + (T)(d)) * x + (T)(c)) * x + (T)(b)) * x + (T)(a))
// ln(1 + x) for x from 0 to 1, within a relative 4e-8.
#define ACTIVATION_LOG1P(T, x)                                                                             \
  (x * ACTIVATION_TERMS(T, x, 1.0f, -0.499996483f, 0.33321321f, -0.24857159f,                              \
                        ACTIVATION_TERMS(T, x, 0.191536367f, -0.137537584f, 0.0792039707f, -0.0300654173f, \
                                         (T)(0.00536472397f))))
// The normal distribution's tail past x >= 0, within 2e-8. The fit keeps falling, so the tail ends at 0.
#define ACTIVATION_NORMAL_TAIL(T, x)                                                               \
  exp2(ACTIVATION_TERMS(T, x, -1.0f, -1.15110636f, -0.459194958f, -0.0525461361f,                  \
                        ACTIVATION_TERMS(T, x, 0.00715167867f, -0.000218496556f, -0.000145938422f, \
                                         2.94128386e-05f, (T)(-1.86809439e-06f))))

// ln(1 + e^x) as written overflows.
#define ACTIVATION_srelu(T, x)                                       \
  fmax(x, (T)(0.0f)) + (ACTIVATION_IN_HALF(T) ? log1p(exp(-fabs(x))) \
                                              : ACTIVATION_LOG1P(T, exp2((T)(-1.44269504f) * fabs(x))))

// x times a gate from 0 to 1. Where the gate is shut, x is held finite, since infinity times 0 is NaN.
#define ACTIVATION_hard_swish(T, x) \
  fmax(x, (T)(-3.0f)) * (fmin(fmax(x, (T)(-3.0f)) + (T)(3.0f), (T)(6.0f)) * (T)(1.0f / 6.0f))
#define ACTIVATION_swish(T, x) \
  (T)(A_VAL) * x < (T)(-128.0f) ? (T)(0.0f) : x / ((T)(1.0f) + exp((T)(-(A_VAL)) * x))
#define ACTIVATION_gelu(T, x)                                                   \
  ACTIVATION_IN_HALF(T)                                                         \
  ? (T)(0.5f) * fmax(x, (T)(-16.0f)) * ((T)(1.0f) + erf((T)(0.707106781f) * x)) \
  : fmax(x, (T)(0.0f)) - fmin(fabs(x), (T)(16.0f)) * ACTIVATION_NORMAL_TAIL(T, fabs(x))
#define ACTIVATION_gelu_tanh(T, x) \
  fmax(x, (T)(-16.0f)) / ((T)(1.0f) + exp(x * (x * x * (T)(-0.0713548163f) + (T)(-1.59576912f))))
