#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/quantiles.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scan.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_reduction_schemas(Registry& registry) {
  LAMINA_SCHEMA(sum, "input, dim=None, keepdim");
  LAMINA_SCHEMA(mean, "input, dim=None, keepdim");
  LAMINA_SCHEMA(amax, "input, dim=None, keepdim");
  LAMINA_SCHEMA(amin, "input, dim=None, keepdim");
  LAMINA_SCHEMA(all, "input, dim=None, keepdim");
  LAMINA_SCHEMA(any, "input, dim=None, keepdim");
  using IndexAlongDim = Tensor (*)(const Tensor&, std::optional<int>, bool);
  LAMINA_SCHEMA_OVERLOAD("argmax", argmax, "input, dim, keepdim", IndexAlongDim);
  LAMINA_SCHEMA_OVERLOAD("argmin", argmin, "input, dim, keepdim", IndexAlongDim);
  LAMINA_SCHEMA(softmax, "input, dim");
  LAMINA_SCHEMA(log_softmax, "input, dim");
  using AlongDim = ValuesAndIndices (*)(const Tensor&, int, bool);
  LAMINA_SCHEMA_OVERLOAD("sort", sort, "input, dim=-1, descending", AlongDim);
  LAMINA_SCHEMA_OVERLOAD("argsort", argsort, "input, dim=-1, descending", Tensor(*)(const Tensor&, int, bool));
  LAMINA_SCHEMA_OVERLOAD("topk", topk, "input, k, dim=-1, largest",
                         ValuesAndIndices(*)(const Tensor&, int64_t, int, bool));
  LAMINA_SCHEMA_OVERLOAD("max", max, "input", Tensor(*)(const Tensor&));
  LAMINA_SCHEMA_OVERLOAD("max", max, "input, dim, keepdim", AlongDim);
  LAMINA_SCHEMA_OVERLOAD("min", min, "input", Tensor(*)(const Tensor&));
  LAMINA_SCHEMA_OVERLOAD("min", min, "input, dim, keepdim", AlongDim);
  LAMINA_SCHEMA(searchsorted, "sorted_sequence, values, right");
  LAMINA_SCHEMA(prod, "input, dim=None, keepdim");
  LAMINA_SCHEMA(var, "input, dim=None, **");
  LAMINA_SCHEMA_NAMED("std", stddev, "input, dim=None, **");
  LAMINA_SCHEMA(logsumexp, "input, dim=None, keepdim");
  LAMINA_SCHEMA(count_nonzero, "input, dim");
  LAMINA_SCHEMA(cumsum, "input, dim");
  LAMINA_SCHEMA(cumprod, "input, dim");
  LAMINA_SCHEMA(cummax, "input, dim");
  LAMINA_SCHEMA(cummin, "input, dim");
  LAMINA_SCHEMA(logcumsumexp, "input, dim");
  LAMINA_SCHEMA_OVERLOAD("median", median, "input", Tensor(*)(const Tensor&));
  LAMINA_SCHEMA_OVERLOAD("median", median, "input, dim, keepdim", AlongDim);
  LAMINA_SCHEMA(quantile, "input, q, dim=None, keepdim=False, interpolation");
  LAMINA_SCHEMA(diff, "input, n=1, dim");
}

}  // namespace lamina::internal
