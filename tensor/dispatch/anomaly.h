#pragma once

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/tensor/core/tensor.h>

#include <span>

namespace lamina {

/// While one lives, any operation or derivative on this thread that makes NaN from operands without any throws an
/// `Error` that names it. This reads every tensor twice more, so it is for debugging.
class [[nodiscard]] AnomalyMode {
 public:
  AnomalyMode() : scope_(on_, true) {}

  /// Whether one lives on this thread.
  static bool is_on() { return on_; }

 private:
  [[gnu::visibility("default")]] static inline constinit thread_local bool on_ = false;

  internal::ScopedValue<bool> scope_;
};

namespace internal {

/// The operation whose derivative is being computed on this thread, if there is one.
inline constinit thread_local const char* differentiated_operation = nullptr;

/// The operation to blame for a derivative that is taken of what runs now.
inline const char* operation_to_blame() {
  return differentiated_operation != nullptr ? differentiated_operation : Call::current();
}

/// Whether any of these plain tensors holds NaN.
bool has_nan(std::span<const Tensor> tensors);

/// Blames the running operation or derivative, or `culprit` if one is given.
[[noreturn]] void fail_anomaly(const char* culprit = nullptr);

}  // namespace internal
}  // namespace lamina
