#pragma once

namespace lamina::internal {

/// What the passes weigh.
struct Tuning {
  /// Dims up to this size are unrolled, and examples that have only such dims are fused across the batch.
  int small_dim_limit() const { return ignores_cost ? 2 : 12; }

  /// Makes every optimisation apply wherever it is valid, so that tests on tiny tensors reach them all.
  bool ignores_cost = false;
};

}  // namespace lamina::internal
