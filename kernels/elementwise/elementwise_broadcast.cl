// Computes dst = f(function(lhs, rhs)) where one operand repeats, such as a bias for each channel. The other
// is walked as one row, so that its accesses stay whole and aligned whatever the extents.
#include "function_cl.h"

// Each element of the repeated operand feeds `run` outputs in a row. After `period` elements it starts again,
// and after `sample` outputs it moves on to its next `period`. The inverses are those of quotient_of.
typedef struct {
  const global DATA_TYPE* elements;
  uint run, run_inverse, period, period_inverse, sample, sample_inverse;
} Repeated;

static inline const global DATA_TYPE* period_of(Repeated operand, uint output) {
  return operand.elements + quotient_of(output, operand.sample, operand.sample_inverse) * operand.period;
}

static inline uint place_in_period(Repeated operand, uint runs) {
  return runs - quotient_of(runs, operand.period, operand.period_inverse) * operand.period;
}

static inline storedv splat_run(Repeated operand, uint runs) {
  return splat_stored(period_of(operand, runs * operand.run) + place_in_period(operand, runs));
}

// All bits are set in the first `count` lanes.
static inline wordv first_lanes(int count) {
  return pack_words(REINTERPRET(STORED_TYPE, CONVERT(STORED_BITS, lane_numbers() < count)));
}

// Loads what feeds the `count` outputs from `first` on. The manifest allows no vector to span more than two
// runs, or two samples if runs are of 1.
ALWAYS_INLINE wordv load_repeated(Repeated operand, uint first, int count) {
  if (PARTS == 1 && operand.run > 1) {
    const uint runs = quotient_of(first, operand.run, operand.run_inverse);
    const int left_in_run = min((runs + 1) * operand.run - first, (uint)VEC_SIZE);
    const storedv own = splat_run(operand, runs);
    if (operand.run % VEC_SIZE == 0) return pack_words(own);
    const storedv next = splat_run(operand, runs + (left_in_run < count));
    return bitselect(pack_words(next), pack_words(own), first_lanes(left_in_run));
  }
  const global DATA_TYPE* period = period_of(operand, first);
  uint place = place_in_period(operand, first);
  if (PARTS > 1 || (operand.period % VEC_SIZE == 0 && is_word_aligned(operand.elements)))
    return load_words(period + place);
  STORED_TYPE lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    lanes[lane] = ((const global STORED_TYPE*)period)[place];
    place = place + 1 < operand.period ? place + 1 : 0;
  }
  return pack_words(VLOAD(lanes));
}

// With PARTS above 1, a work-item takes the same elements of that many periods, and decodes their repeated
// operand once.
kernel void elementwise_broadcast(const global DATA_TYPE* lhs, const global DATA_TYPE* rhs,
                                  global DATA_TYPE* dst, uint size, uint run, uint run_inverse, uint period,
                                  uint period_inverse, uint sample, uint sample_inverse,
                                  QUANTIZATION_PARAMETERS) {
  const InputQuantization from_lhs = {lhs_scale, lhs_zero_point};
  const InputQuantization from_rhs = {rhs_scale, rhs_zero_point};
  const OutputQuantization to = {dst_inverse_scale, dst_zero_point, out_min, out_max};
  const Repeated repeated = {RHS_REPEATS ? rhs : lhs, run,    run_inverse,   period,
                             period_inverse,          sample, sample_inverse};
  uint first = get_global_id(0) * VEC_SIZE;
  if (first >= size / PARTS) return;
  first += (PARTS - 1) * quotient_of(first, period, period_inverse) * period;
  const int count = PARTS > 1 ? VEC_SIZE : min(size - first, (uint)VEC_SIZE);

  const global DATA_TYPE* whole = (RHS_REPEATS ? lhs : rhs) + first;
  wordv inputs[PARTS];
#pragma unroll
  for (int part = 0; part < PARTS; ++part)
    inputs[part] = PARTS > 1 ? load_words(whole + part * period) : load_span(whole, count);
  const operandv other = to_operand(load_repeated(repeated, first, count), RHS_REPEATS ? from_rhs : from_lhs);
#pragma unroll
  for (int part = 0; part < PARTS; ++part) {
    const wordv result = RHS_REPEATS ? combined(to_operand(inputs[part], from_lhs), other, to)
                                     : combined(other, to_operand(inputs[part], from_rhs), to);
    if (PARTS > 1) {
      store_words(dst + first + part * period, result);
    } else {
      store_span(dst + first, result, count);
    }
  }
}
