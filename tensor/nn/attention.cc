#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/attention.h>
#include <lamina/tensor/nn/dropout.h>
#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>
#include <limits>

namespace lamina {

using namespace internal;

namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// What `mask` adds to the scores. A bool mask hides the keys at which it equals `hides`.
Tensor as_bias(const Tensor& mask, bool hides, DType dtype) {
  if (is_floating_point(mask.dtype())) return mask.to(dtype);
  if (mask.dtype() != kBool) fail("a mask must be bool or floating, but is ", mask.dtype(), ".");
  return where(eq(mask, hides), kHidden, zeros({}, dtype));
}

Tensor causal_bias(const Tensor& scores) {
  return triu(full({scores.size(-2), scores.size(-1)}, kHidden, scores.dtype()), 1);
}

/// Each head of `x`, once for each head of `query` in its group.
Tensor shared_heads(const Tensor& x, const Tensor& query) {
  if (x.dim() < 3 || query.dim() < 3 || x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
    fail("enable_gqa needs the heads along dim -3 of ", x.shape(), " to divide those of ", query.shape(), ".");
  }
  return repeat_interleave(x, query.size(-3) / x.size(-3), -3);
}

void check_weights(const MultiHeadAttentionWeights& weights, int64_t size) {
  check_has_shape(weights.in_proj_weight, "in_proj_weight", {3 * size, size});
  if (weights.in_proj_bias) check_has_shape(*weights.in_proj_bias, "in_proj_bias", 3 * size);
  check_has_shape(weights.out_proj_weight, "out_proj_weight", {size, size});
  if (weights.out_proj_bias) check_has_shape(*weights.out_proj_bias, "out_proj_bias", size);
}

/// The projections of the query, the key and the value.
std::vector<Tensor> project(std::vector<Tensor> inputs, const MultiHeadAttentionWeights& weights) {
  const int64_t size = inputs[0].size(-1);
  const auto is_query = [&](const Tensor& x) { return &TensorAccess::impl(x) == &TensorAccess::impl(inputs[0]); };
  // Self-attention takes one product, so the weight's gradient is written once rather than assembled.
  if (is_query(inputs[1]) && is_query(inputs[2])) {
    return split(linear(inputs[0], weights.in_proj_weight, weights.in_proj_bias), Shape{size, size, size}, -1);
  }
  for (int i = 0; i < 3; ++i) {
    const auto part = [&](const Tensor& x) { return narrow(x, 0, i * size, size); };
    const std::optional<Tensor> bias = weights.in_proj_bias ? std::optional(part(*weights.in_proj_bias)) : std::nullopt;
    inputs[i] = linear(inputs[i], part(weights.in_proj_weight), bias);
  }
  return inputs;
}

/// Both masks, as one that is added to the scores of the heads `query` and `key`, [..., heads, length, size].
std::optional<Tensor> merged_masks(const Tensor& query, const Tensor& key, const MultiHeadAttentionOptions& options) {
  std::optional<Tensor> bias;
  if (const std::optional<Tensor>& mask = options.attn_mask) {
    const Shape shared{query.size(-2), key.size(-2)};
    const Shape each = with_dim(shared, 0, (query.dim() == 4 ? query.size(0) : 1) * query.size(-3));
    if (mask->shape() != shared && mask->shape() != each) {
      fail("attn_mask needs shape ", shared, " or ", each, ", but has ", mask->shape(), ".");
    }
    const Shape scores = with_size(query.shape(), query.dim() - 1, key.size(-2));
    bias = as_bias(mask->dim() == 2 ? *mask : reshape(*mask, scores), /*hides=*/true, query.dtype());
  }
  if (const std::optional<Tensor>& mask = options.key_padding_mask) {
    const Shape shape = key.dim() == 4 ? Shape{key.size(0), key.size(-2)} : Shape{key.size(-2)};
    check_has_shape(*mask, "key_padding_mask", shape);
    const Tensor padding = as_bias(unsqueeze(unsqueeze(*mask, -2), -2), /*hides=*/true, query.dtype());
    bias = bias ? *bias + padding : padding;
  }
  return bias;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const std::optional<Tensor>& attn_mask, const AttentionOptions& options) {
  const Call call("scaled_dot_product_attention");
  check_floating(query, "the query");
  if (query.dim() < 2 || key.dim() < 2 || value.dim() < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("needs a query [..., L, E], a key [..., S, E] and a value [..., S, V], but got shapes ", query.shape(), ", ",
         key.shape(), " and ", value.shape(), ".");
  }
  const auto heads = [&](const Tensor& x) { return options.enable_gqa ? shared_heads(x, query) : x; };
  const auto attend = [&](const Tensor& scores) {
    const Tensor weights = softmax(scores, -1);
    const double p = options.dropout_p;
    return matmul(options.dropout_key ? dropout(*options.dropout_key, weights, p) : dropout(weights, p), heads(value));
  };
  // The query is usually smaller than the scores, and so cheaper to scale.
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Tensor scores = matmul(query * scale, transpose(heads(key), -2, -1));
  if (!attn_mask) {
    if (options.is_causal) scores += causal_bias(scores);
    return attend(scores);
  }
  check_broadcasts_to(*attn_mask, "the mask", scores.shape());
  Tensor bias = as_bias(*attn_mask, /*hides=*/false, scores.dtype());
  if (options.is_causal) bias += causal_bias(scores);
  // A softmax over no keys is NaN, and would spread through the gradients even if its result were dropped.
  const Tensor sees_nothing = all(eq(bias, kHidden), -1, /*keepdim=*/true);
  scores += where(sees_nothing, 0, bias);
  return where(sees_nothing, 0, attend(scores));
}

Tensor multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                            const MultiHeadAttentionWeights& weights, int64_t num_heads,
                            const MultiHeadAttentionOptions& options) {
  const Call call("multi_head_attention");
  if (query.dim() < 2 || query.dim() > 3 || key.dim() != query.dim() || key.shape() != value.shape() ||
      with_size(key.shape(), key.dim() - 2, query.size(-2)) != query.shape()) {
    fail("needs a query [L, E] and a key and a value [S, E], or a batch of each, but got shapes ", query.shape(), ", ",
         key.shape(), " and ", value.shape(), ".");
  }
  const int64_t size = query.size(-1);
  if (num_heads < 1 || size % num_heads != 0) fail("cannot split ", size, " features among ", num_heads, " heads.");
  check_weights(weights, size);
  std::vector<Tensor> heads = project({query, key, value}, weights);
  for (Tensor& x : heads) x = transpose(unflatten(x, -1, {num_heads, size / num_heads}), -3, -2);
  const Tensor attended = scaled_dot_product_attention(
      heads[0], heads[1], heads[2], merged_masks(heads[0], heads[1], options),
      {.dropout_p = options.dropout_p, .is_causal = options.is_causal, .dropout_key = options.dropout_key});
  return linear(flatten(transpose(attended, -3, -2), -2), weights.out_proj_weight, weights.out_proj_bias);
}

}  // namespace lamina
