#include <lamina/tensor/nn/attention.h>
#include <lamina/tensor/nn/dropout.h>
#include <lamina/tensor/nn/similarity.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

using WeightTuple = std::tuple<Tensor, std::optional<Tensor>, Tensor, std::optional<Tensor>>;

/// A schema reads a struct as keyword options, so the weights come as a tuple of their fields.
Tensor attend_with_tuple(const Tensor& query, const Tensor& key, const Tensor& value, const WeightTuple& weights,
                         int64_t num_heads, const MultiHeadAttentionOptions& options = {}) {
  const auto& [in_weight, in_bias, out_weight, out_bias] = weights;
  return multi_head_attention(query, key, value, {in_weight, in_bias, out_weight, out_bias}, num_heads, options);
}

}  // namespace

void add_attention_schemas(Registry& registry) {
  LAMINA_SCHEMA(scaled_dot_product_attention, "query, key, value, attn_mask, **");
  LAMINA_SCHEMA_NAMED("multi_head_attention", attend_with_tuple, "query, key, value, weights, num_heads, **");
  LAMINA_SCHEMA_OVERLOAD("dropout", dropout, "input, p=0.5, training", Tensor(*)(const Tensor&, double, bool));
  LAMINA_SCHEMA_OVERLOAD("dropout", dropout, "key, input, p=0.5, training",
                         Tensor(*)(const Tensor&, const Tensor&, double, bool));
  LAMINA_SCHEMA(normalize, "input, **");
  LAMINA_SCHEMA(cosine_similarity, "x1, x2, dim=1, eps");
}

}  // namespace lamina::internal
