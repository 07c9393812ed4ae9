#pragma once

#include <cfenv>

namespace lamina::internal {

/// While one lives, this thread rounds to nearest, keeps subnormal numbers and traps on nothing, whatever the host
/// program has set. Operations count on that, and their results must not depend on which thread runs them.
class StandardFloatMode {
 public:
  explicit StandardFloatMode(bool is_needed = true) : must_restore_(is_needed && !is_standard()) {
    if (!must_restore_) return;
    std::fegetenv(&hosts_);
    std::fesetenv(FE_DFL_ENV);
  }
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode() {
    if (must_restore_) std::fesetenv(&hosts_);
  }

 private:
  /// `fegetenv` would take as long as a small operation.
  static bool is_standard() {
#if defined(__x86_64__)
    constexpr unsigned kRaisedFlags = 0x3F;
    constexpr unsigned kNoTraps = 0x1F80;
    return (__builtin_ia32_stmxcsr() & ~kRaisedFlags) == kNoTraps;
#else
    return false;
#endif
  }

  bool must_restore_;
  std::fenv_t hosts_;
};

}  // namespace lamina::internal
