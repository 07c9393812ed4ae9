#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace lamina::internal::cpu {

/// While one lives, this thread rounds to nearest, keeps subnormal numbers and traps on nothing, whatever the host
/// program has set. Kernels count on that, and their results must not depend on which thread runs them.
class StandardFloatMode {
 public:
  StandardFloatMode() {
    if (is_standard()) return;
    must_restore_ = true;
    std::fegetenv(&hosts_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (must_restore_) std::fesetenv(&hosts_);
  }

 private:
  /// `fegetenv` would take as long as a small kernel.
  static bool is_standard() {
#if defined(__x86_64__)
    return (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return false;
#endif
  }

  bool must_restore_ = false;
  std::fenv_t hosts_;
};

}  // namespace lamina::internal::cpu
