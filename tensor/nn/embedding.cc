#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/embedding.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

Tensor is_padding(const Tensor& indices, const Tensor& weight, int64_t padding_idx) {
  const int64_t rows = weight.size(0);
  if (padding_idx < -rows || padding_idx >= rows) {
    fail(Cause::kOutOfRange, "padding_idx ", padding_idx, " is out of range for ", rows, " embeddings.");
  }
  return eq(as_indices(indices), padding_idx < 0 ? padding_idx + rows : padding_idx);
}

/// The bag of each index. Those in no bag go to a spare one, number `count`, so that no shape depends on the data.
struct Bags {
  Tensor of_index;
  int64_t count;
};

Bags bags_by_row(const Tensor& indices) {
  if (indices.dim() != 1 && indices.dim() != 2) {
    fail("the indices must be a vector or a matrix, but have shape ", indices.shape(), ".");
  }
  const int64_t count = indices.dim() == 1 ? 1 : indices.size(0);
  return {repeat_interleave(arange(count, kInt64), indices.size(-1)), count};
}

Bags bags_by_offset(const Tensor& indices, const Tensor& offsets, bool include_last_offset) {
  check_integral(offsets, "the offsets");
  if (indices.dim() != 1 || offsets.dim() != 1) {
    fail("the indices and their offsets must be vectors, but have shapes ", indices.shape(), " and ", offsets.shape(),
         ".");
  }
  const int64_t count = offsets.numel() - (include_last_offset ? 1 : 0);
  if (count < 0) fail("include_last_offset needs at least one offset.");
  if (offsets.numel() == 0) return {zeros(indices.shape(), kInt64), 0};
  const Tensor starts = offsets.to(kInt64);
  check(eq(select(starts, 0, 0), 0), "the first offset must be 0.");
  check(diff(cat({starts, full({1}, indices.numel(), kInt64)})) >= 0,
        "the offsets must not decrease, or exceed the number of indices.");
  return {searchsorted(starts, arange(indices.numel(), kInt64), /*right=*/true) - 1, count};
}

Tensor sum_by_bag(const Tensor& rows, const Bags& bags) {
  return index_add(zeros({bags.count + 1, rows.size(1)}, rows.dtype()), 0, bags.of_index, rows);
}

/// The first of a tie gets all of the derivative, where `scatter_reduce` alone would share it.
Tensor max_by_bag(const Tensor& rows, const Bags& bags) {
  const Shape shape{bags.count + 1, rows.size(1)};
  const int64_t none = rows.size(0);
  const Tensor bag = expand(unsqueeze(bags.of_index, 1), rows.shape());
  const Tensor values = detach(rows);
  const Tensor largest = scatter_reduce(zeros(shape, rows.dtype()), 0, bag, values, kAmax, /*include_self=*/false);
  const Tensor wins = logical_or(eq(values, gather(largest, 0, bag)), isnan(values));
  const Tensor winners = where(wins, unsqueeze(arange(none, kInt64), 1), none);
  const Tensor first = scatter_reduce(full(shape, none, kInt64), 0, bag, winners, kAmin);
  return apply_primitive(Gather{0, {.skipped = {.enabled = true, .value = none}}}, rows, first);
}

}  // namespace

Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<int64_t> padding_idx) {
  const Call call("embedding");
  if (weight.dim() != 2) fail("the weight must be [embeddings, size], but has shape ", weight.shape(), ".");
  Tensor rows = take(weight, 0, indices, /*negative=*/false);
  if (!padding_idx) return rows;
  return where(unsqueeze(is_padding(indices, weight, *padding_idx), -1), detach(rows), rows);
}

Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const std::optional<Tensor>& offsets,
                     const EmbeddingBagOptions& options) {
  const Call call("embedding_bag");
  check_floating(weight, "the weight");
  Bags bags = offsets ? bags_by_offset(indices, *offsets, options.include_last_offset) : bags_by_row(indices);
  Tensor rows = widened(embedding(flatten(indices), weight));
  if (options.padding_idx) {
    bags.of_index = where(is_padding(flatten(indices), weight, *options.padding_idx), bags.count, bags.of_index);
  }
  if (const std::optional<Tensor>& factors = options.per_sample_weights) {
    if (options.mode != kSum) fail("per_sample_weights need mode sum, but it is ", to_string(options.mode), ".");
    check_has_shape(*factors, "per_sample_weights", indices.shape());
    rows *= unsqueeze(flatten(*factors), 1);
  }
  Tensor combined = options.mode == kMax ? max_by_bag(rows, bags) : sum_by_bag(rows, bags);
  if (options.mode == kMean) combined /= maximum(sum_by_bag(ones({rows.size(0), 1}, kInt64), bags), 1);
  combined =
      combined.to(options.per_sample_weights ? result_type(weight, *options.per_sample_weights) : weight.dtype());
  return !offsets && indices.dim() == 1 ? select(combined, 0, 0) : narrow(combined, 0, 0, bags.count);
}

}  // namespace lamina
