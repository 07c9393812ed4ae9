#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/attention.h>
#include <lamina/tensor/nn/attention_masks.h>
#include <lamina/tensor/nn/dropout.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/blocks.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <lamina/tensor/graph/composite.h>
#include <cmath>

namespace lamina {

using namespace internal;

namespace {

/// Each head of `x`, once for each head of `query` in its group.
Tensor shared_heads(const Tensor& x, const Tensor& query) {
  if (x.dim() < 3 || query.dim() < 3 || x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
    fail("enable_gqa needs the heads along dim -3 of ", x.shape(), " to divide those of ", query.shape(), ".");
  }
  return repeat_interleave(x, query.size(-3) / x.size(-3), -3);
}

// A NaN or an infinity would pass through a matrix product even at a weight of 0. So `cleaned` makes such elements 0,
// and `spoilt_rows` remembers which rows had one, as a column of bools.
Tensor cleaned(const Tensor& x) { return where(isfinite(x), x, 0); }
Tensor spoilt_rows(const Tensor& x) { return logical_not(all(isfinite(x), -1, /*keepdim=*/true)); }

/// What some queries attend to. What a call does not need is absent.
struct Attended {
  Tensor queries, keys, values;
  std::optional<Tensor> spoilt_queries{}, spoilt_keys{};
  std::optional<Tensor> mask{};
  std::optional<Tensor> row_keys{};  ///< A random key for each query.

  Tensors as_list() const {
    Tensors list = {queries, keys, values};
    for (const std::optional<Tensor>& x : {spoilt_queries, spoilt_keys, mask, row_keys}) {
      if (x) list.push_back(*x);
    }
    return list;
  }

  /// The inverse of `as_list` for one that has the same parts. It holds no tensor.
  auto reader() const {
    const std::array has = {spoilt_queries.has_value(), spoilt_keys.has_value(), mask.has_value(),
                            row_keys.has_value()};
    return [has](const Tensors& list) {
      auto next = list.begin() + 3;
      const auto part = [&](int i) { return has[i] ? std::optional(*next++) : std::nullopt; };
      return Attended{list[0], list[1], list[2], part(0), part(1), part(2), part(3)};
    };
  }

  /// For `count` queries from `first`, and the first `seen` keys.
  Attended block(int64_t first, int64_t count, int64_t seen) const {
    Attended part{narrow(queries, -2, first, count), narrow(keys, -2, 0, seen), narrow(values, -2, 0, seen)};
    if (spoilt_queries) part.spoilt_queries = narrow(*spoilt_queries, -2, first, count);
    if (spoilt_keys) part.spoilt_keys = narrow(*spoilt_keys, -2, 0, seen);
    if (row_keys) part.row_keys = narrow(*row_keys, 0, first, count);
    if (mask) {
      const Tensor rows = mask->dim() > 1 && mask->size(-2) > 1 ? narrow(*mask, -2, first, count) : *mask;
      part.mask = rows.dim() > 0 && rows.size(-1) > 1 ? narrow(rows, -1, 0, seen) : rows;
    }
    return part;
  }
};

/// The result for queries from number `first` on. `drop` applies dropout to the weights.
Tensor attend(const Attended& in, bool is_causal, int64_t first, absl::FunctionRef<Tensor(const Tensor&)> drop) {
  Tensor scores = matmul(in.queries, transpose(in.keys, -2, -1));
  if (!in.spoilt_queries || !in.spoilt_keys) return matmul(drop(softmax(scores, -1)), in.values);

  std::optional<Tensor> bias;
  if (in.mask) {
    bias = as_bias(*in.mask, /*hides=*/false, scores.dtype());
    if (in.mask->dtype() != kBool) scores += *bias;
  }
  const Tensor hidden = hidden_pairs(bias, is_causal, first, scores.size(-2), scores.size(-1));
  // A softmax over no keys is NaN, and would spread through the gradients even if its result were dropped.
  const Tensor sees_nothing = all(hidden, -1, /*keepdim=*/true);
  const Tensor lowest = where(sees_nothing, zeros({}, scores.dtype()), kHidden);
  Tensor attended = matmul(where(hidden, 0, drop(softmax(where(hidden, lowest, std::move(scores)), -1))), in.values);

  const DType dtype = attended.dtype();
  const Tensor spoilt_keys_seen = matmul(logical_not(hidden).to(dtype), in.spoilt_keys->to(dtype));
  const Tensor is_spoilt = logical_or(spoilt_keys_seen, logical_and(*in.spoilt_queries, logical_not(sees_nothing)));
  return std::move(attended) + where(is_spoilt, NAN, zeros({}, dtype));
}

/// The same for all queries, a few at a time. Each query has a random key of its own, so the size of the blocks changes
/// nothing.
Tensor attend_in_blocks(Attended all, const Shape& scores, const AttentionOptions& options) {
  constexpr int64_t kFewestQueries = 32;  // With fewer, the matrix products would be slow.
  const int64_t queries = scores[-2];
  const int64_t keys = scores[-1];
  const double p = options.dropout_p;
  const bool is_causal = options.is_causal;
  if (p > 0) {
    const Tensor key = options.dropout_key ? *options.dropout_key : next_random_key(Interpreter::innermost());
    all.row_keys = split_key(key, queries);
  }
  const Random for_one_query{Random::kUniform, without_dim(scores, rank_of(scores) - 2), kFloat32};
  const auto for_block = [=, read = all.reader()](int64_t first, const Tensors& list) {
    const Attended in = read(list);
    const auto drop = [&](const Tensor& weights) {
      if (!in.row_keys) return weights;
      const Tensor uniform =
          narrow(movedim(apply_primitive(for_one_query, *in.row_keys), 0, -2), -1, 0, weights.size(-1));
      return where(uniform >= p, weights * (p < 1 ? 1 / (1 - p) : 0), 0);
    };
    return Tensors{attend(in, is_causal, first, drop)};
  };
  const int64_t block = block_elements();
  const int64_t step = std::max(block / (numel_of(scores) / queries), kFewestQueries);
  if (numel_of(scores) <= 2 * block || step >= queries) return for_block(0, all.as_list())[0];
  Tensors parts;
  for (int64_t first = 0; first < queries; first += step) {
    const int64_t count = std::min(step, queries - first);
    const Attended some = all.block(first, count, is_causal ? std::min(first + count, keys) : keys);
    parts.push_back(recomputed(std::bind_front(for_block, first), some.as_list())[0]);
  }
  return cat(parts, -2);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const std::optional<Tensor>& attn_mask, const AttentionOptions& options) {
  const Call call("scaled_dot_product_attention");
  LAMINA_WIDEN_HALVES(scaled_dot_product_attention, query, key, value, attn_mask, options);
  check_floating(query, "the query");
  if (query.dim() < 2 || key.dim() < 2 || value.dim() < 2 || query.size(-1) != key.size(-1) ||
      key.size(-2) != value.size(-2)) {
    fail("needs a query [..., L, E], a key [..., S, E] and a value [..., S, V], but got shapes ", query.shape(), ", ",
         key.shape(), " and ", value.shape(), ".");
  }
  const auto heads = [&](const Tensor& x) { return options.enable_gqa ? shared_heads(x, query) : x; };
  // The query is usually smaller than the scores, and so cheaper to scale.
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Attended all{query * scale, heads(key), heads(value)};
  const Shape scores =
      broadcast_shapes(with_size(query.shape(), query.dim() - 1, 1),
                       with_size(with_size(all.keys.shape(), key.dim() - 1, key.size(-2)), key.dim() - 2, 1));
  check_shape(scores);
  if (attn_mask) check_broadcasts_to(*attn_mask, "the mask", scores);
  if (attn_mask || options.is_causal) {
    all = {cleaned(all.queries),
           cleaned(all.keys),
           cleaned(all.values),
           spoilt_rows(all.queries),
           logical_or(spoilt_rows(all.keys), spoilt_rows(all.values)),
           attn_mask};
  }
  const double p = options.dropout_p;
  if (!(p >= 0 && p <= 1)) fail("the dropout probability must be from 0 to 1, but is ", p, ".");
  constexpr int64_t kMostPairsAtOnce = 1 << 16;
  if (scores[-2] * scores[-1] > kMostPairsAtOnce && numel_of(scores) > 0 && query.device() != kMeta) {
    return attend_in_blocks(std::move(all), scores, options);
  }
  return attend(all, options.is_causal, 0, [&](const Tensor& weights) {
    return options.dropout_key ? dropout(*options.dropout_key, weights, p) : dropout(weights, p);
  });
}

}  // namespace lamina
