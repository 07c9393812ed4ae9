#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

// Attention of L queries to S keys. Masks and `is_causal` combine, and a query that may see no key attends to nothing,
// with no NaN. What is masked has no effect on a query's result or its derivatives, even if it is NaN.
// Memory is linear in the lengths, under every transform.
namespace lamina {

struct AttentionOptions {
  double dropout_p = 0;
  bool is_causal = false;               ///< Whether query i sees only keys 0 to i.
  std::optional<double> scale{};        ///< By default, 1 / sqrt(E).
  bool enable_gqa = false;              ///< Whether groups of query heads, along dim -3, share a key and value head.
  std::optional<Tensor> dropout_key{};  ///< A random key. Without one, dropout draws as `rand` does.
  LAMINA_FIELDS(dropout_p, is_causal, scale, enable_gqa, dropout_key);
};

/// softmax(scale query keyᵀ + mask) value, for `query` [..., L, E], `key` [..., S, E] and `value` [..., S, V]. The mask
/// broadcasts to [..., L, S]; a bool one is true where attention is allowed.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const std::optional<Tensor>& attn_mask = {}, const AttentionOptions& options = {});

/// The parameters of PyTorch's `nn.MultiheadAttention`.
struct MultiHeadAttentionWeights {
  Tensor in_proj_weight;                  ///< [3 E, E]: the projections of the query, the key and the value.
  std::optional<Tensor> in_proj_bias{};   ///< [3 E]
  Tensor out_proj_weight;                 ///< [E, E]
  std::optional<Tensor> out_proj_bias{};  ///< [E]
  LAMINA_FIELDS(in_proj_weight, in_proj_bias, out_proj_weight, out_proj_bias);
};

/// A floating mask is added to the scores. As in PyTorch, a bool one is here true where attention is NOT allowed.
struct MultiHeadAttentionOptions {
  std::optional<Tensor> key_padding_mask{};  ///< [batch, S], or [S] for one example.
  std::optional<Tensor> attn_mask{};         ///< [L, S], or [batch * heads, L, S].
  bool is_causal = false;
  double dropout_p = 0;
  std::optional<Tensor> dropout_key{};
  LAMINA_FIELDS(key_padding_mask, attn_mask, is_causal, dropout_p, dropout_key);
};

/// Projects `query` [L, E] and `key` and `value` [S, E], attends in `num_heads` heads, and projects the result, which
/// is [L, E]. A batch dim comes first, as with PyTorch's `batch_first`.
Tensor multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                            const MultiHeadAttentionWeights& weights, int64_t num_heads,
                            const MultiHeadAttentionOptions& options = {});

}  // namespace lamina
