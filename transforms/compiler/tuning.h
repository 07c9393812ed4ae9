#pragma once

#include <cstdint>

namespace lamina::internal {

/// The processor for which machine code is made. Tests choose the older ones.
enum class Code : uint8_t { kNone, kNative, kAvx2, kBaseline };

inline const char* processor_for(Code code) {
  if (code == Code::kAvx2) return "x86-64-v3";
  return code == Code::kBaseline ? "x86-64" : "native";
}

/// What the passes weigh.
struct Tuning {
  /// Dims up to this size are unrolled, and examples that have only such dims are fused across the batch.
  int small_dim_limit() const { return ignores_cost ? 2 : 12; }

  /// Makes every optimisation apply wherever it is valid, so that tests on tiny tensors reach them all.
  bool ignores_cost = false;
  Code code = Code::kNone;
};

}  // namespace lamina::internal
