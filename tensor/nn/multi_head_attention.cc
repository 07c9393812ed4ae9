#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/attention.h>
#include <lamina/tensor/nn/attention_masks.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

void check_weights(const MultiHeadAttentionWeights& weights, int64_t size) {
  check_has_shape(weights.in_proj_weight, "in_proj_weight", {3 * size, size});
  if (weights.in_proj_bias) check_has_shape(*weights.in_proj_bias, "in_proj_bias", 3 * size);
  check_has_shape(weights.out_proj_weight, "out_proj_weight", {size, size});
  if (weights.out_proj_bias) check_has_shape(*weights.out_proj_bias, "out_proj_bias", size);
}

/// The projections of the query, the key and the value.
std::vector<Tensor> project(std::vector<Tensor> inputs, const MultiHeadAttentionWeights& weights) {
  const int64_t size = inputs[0].size(-1);
  // Self-attention takes one product, so the weight's gradient is written once rather than assembled.
  if (is_same_tensor(inputs[1], inputs[0]) && is_same_tensor(inputs[2], inputs[0])) {
    return split(linear(inputs[0], weights.in_proj_weight, weights.in_proj_bias), Shape{size, size, size}, -1);
  }
  for (int i = 0; i < 3; ++i) {
    const auto part = [&](const Tensor& x) { return narrow(x, 0, i * size, size); };
    const std::optional<Tensor> bias = weights.in_proj_bias ? std::optional(part(*weights.in_proj_bias)) : std::nullopt;
    inputs[i] = linear(inputs[i], part(weights.in_proj_weight), bias);
  }
  return inputs;
}

/// Both masks, as one that is added to the scores of `heads` heads, [..., heads, L, S].
std::optional<Tensor> merged_masks(const Tensor& query, const Tensor& key, int64_t heads,
                                   const MultiHeadAttentionOptions& options) {
  std::optional<Tensor> bias;
  if (const std::optional<Tensor>& mask = options.attn_mask) {
    const Shape shared{query.size(-2), key.size(-2)};
    const Shape each = with_dim(shared, 0, (query.dim() == 3 ? query.size(0) : 1) * heads);
    if (mask->shape() != shared && mask->shape() != each) {
      fail("attn_mask needs shape ", shared, " or ", each, ", but has ", mask->shape(), ".");
    }
    const Shape scores = with_dim(with_size(query.shape(), query.dim() - 1, key.size(-2)), query.dim() - 2, heads);
    bias = as_bias(mask->dim() == 2 ? *mask : reshape(*mask, scores), /*hides=*/true, query.dtype());
  }
  if (const std::optional<Tensor>& mask = options.key_padding_mask) {
    const Shape shape = key.dim() == 3 ? Shape{key.size(0), key.size(-2)} : Shape{key.size(-2)};
    check_has_shape(*mask, "key_padding_mask", shape);
    const Tensor padding = as_bias(unsqueeze(unsqueeze(*mask, -2), -2), /*hides=*/true, query.dtype());
    bias = bias ? *bias + padding : padding;
  }
  return bias;
}

}  // namespace

Tensor multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                            const MultiHeadAttentionWeights& weights, int64_t num_heads,
                            const MultiHeadAttentionOptions& options) {
  const Call call("multi_head_attention");
  LAMINA_WIDEN_HALVES(multi_head_attention, query, key, value, weights, num_heads, options);
  if (query.dim() < 2 || query.dim() > 3 || key.dim() != query.dim() || key.shape() != value.shape() ||
      with_size(key.shape(), key.dim() - 2, query.size(-2)) != query.shape()) {
    fail("needs a query [L, E] and a key and a value [S, E], or a batch of each, but got shapes ", query.shape(), ", ",
         key.shape(), " and ", value.shape(), ".");
  }
  const int64_t size = query.size(-1);
  if (num_heads < 1 || size % num_heads != 0) fail("cannot split ", size, " features among ", num_heads, " heads.");
  check_weights(weights, size);
  const std::optional<Tensor> bias = merged_masks(query, key, num_heads, options);
  // A key that no query sees must not reach the gradient of the projections either.
  const auto seen = [&](const Tensor& x) {
    if (is_same_tensor(x, query) || (!bias && !options.is_causal)) return x;
    // Unless a mask tells the queries apart, the last one sees all that any does.
    const int64_t queries = options.attn_mask ? query.size(-2) : std::min<int64_t>(query.size(-2), 1);
    const Tensor hidden = hidden_pairs(bias, options.is_causal, query.size(-2) - queries, queries, key.size(-2));
    return where(unsqueeze(all(hidden, hidden.dim() > 2 ? Dims{-3, -2} : Dims{-2}), -1), 0, x);
  };
  std::vector<Tensor> heads = project({query, seen(key), seen(value)}, weights);
  for (Tensor& x : heads) x = transpose(unflatten(x, -1, {num_heads, size / num_heads}), -3, -2);
  const Tensor attended = scaled_dot_product_attention(
      heads[0], heads[1], heads[2], bias,
      {.dropout_p = options.dropout_p, .is_causal = options.is_causal, .dropout_key = options.dropout_key});
  return linear(flatten(transpose(attended, -3, -2), -2), weights.out_proj_weight, weights.out_proj_bias);
}

}  // namespace lamina
