#pragma once

namespace lamina::internal {

/// Makes every optimisation apply wherever it is valid, so that tests on tiny tensors reach them all.
inline constinit thread_local bool optimize_regardless_of_cost = false;

/// Dims up to this size are unrolled, and examples that have only such dims are fused across the batch.
inline int small_dim_limit() { return optimize_regardless_of_cost ? 2 : 12; }

}  // namespace lamina::internal
