#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/wrapped.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <utility>
#include <vector>

namespace lamina {

/// Where the time and the memory of one call went.
struct Profile {
  /// One kernel, over all its runs for one operation.
  struct Row {
    std::string operation;  ///< Such as "linear", or "derivative of linear".
    std::string kernel;
    int64_t calls = 0;
    double seconds = 0;
    /// The most bytes of tensors during one of them, beyond those from before the whole call.
    size_t peak_bytes = 0;
  };

  /// Writes a timeline that Perfetto and Chrome's tracing page open. It holds the first 100,000 kernels.
  void save_trace(const std::string& path) const;

  std::vector<Row> rows;  ///< The slowest first.
  double seconds = 0;     ///< Of the whole call, with what happens between kernels.
  size_t peak_bytes = 0;
  std::string trace;  ///< What `save_trace` writes.
};

/// A table of the rows.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

namespace internal {
Profile profile_call(absl::FunctionRef<void()> call);
}

/// Calls `f(args...)` once. If `f` is compiled or jitted, call it first, or its optimisation is timed too.
template <class F = internal::TensorFunction, class... Args>
Profile profile(F f, Args&&... args) {
  return internal::profile_call([&] { static_cast<void>(f(std::forward<Args>(args)...)); });
}

}  // namespace lamina
