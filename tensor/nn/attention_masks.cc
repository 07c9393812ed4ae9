#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/attention_masks.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

Tensor as_bias(const Tensor& mask, bool hides, DType dtype) {
  if (is_floating_point(mask.dtype())) return mask.to(dtype);
  if (mask.dtype() != kBool) fail("a mask must be bool or floating, but is ", mask.dtype(), ".");
  return where(eq(mask, hides), kHidden, zeros({}, dtype));
}

Tensor hidden_pairs(const std::optional<Tensor>& bias, bool is_causal, int64_t first, int64_t queries, int64_t keys) {
  const Tensor hidden =
      is_causal ? arange(keys, kInt64) > unsqueeze(arange(queries, kInt64) + first, 1) : zeros({1, keys}, kBool);
  return bias ? logical_or(hidden, eq(*bias, kHidden)) : hidden;
}

}  // namespace lamina::internal
