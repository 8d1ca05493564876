// One work-item computes one query's row of dst with an online softmax: whenever a larger score turns up, it
// rescales what it has summed so far.
kernel void attention(const global float* q, const global float* k, const global float* v, global float* dst,
                      int rows, int group, int queries, int keys, int depth, int causal) {
  const long row = get_global_id(0);
  if (row >= rows) return;
  const long first_key = row / queries / group * keys;
  // The queries are the last positions of the sequence.
  const long visible = causal ? keys - queries + row % queries + 1 : keys;
  const global float* query = q + row * depth;
  global float* sums = dst + row * depth;

  for (int l = 0; l < depth; ++l) sums[l] = 0.0f;
  float top = -INFINITY;
  float total = 0.0f;
  for (long key = first_key; key < first_key + visible; ++key) {
    float score = 0.0f;
    for (int l = 0; l < depth; ++l) score += query[l] * k[key * depth + l];
    score *= rsqrt((float)depth);
    const float new_top = fmax(top, score);
    const float rescale = exp(top - new_top);
    const float weight = exp(score - new_top);
    top = new_top;
    total = total * rescale + weight;
    for (int l = 0; l < depth; ++l) sums[l] = sums[l] * rescale + weight * v[key * depth + l];
  }
  for (int l = 0; l < depth; ++l) sums[l] /= total;
}
