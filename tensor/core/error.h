#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace lamina {

/// What lamina throws. `what()` names the call and the cause.
class Error : public std::runtime_error {
 public:
  Error(absl::StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  absl::StatusCode code() const { return code_; }
  absl::Status status() const { return {code_, what()}; }

 private:
  absl::StatusCode code_;
};

/// `f(args...)` as an `absl::StatusOr` (an `absl::Status` if `f` returns nothing). Only `Error` is caught.
template <class F, class... Args>
auto try_call(F&& f, Args&&... args) {
  using Result = std::remove_cvref_t<std::invoke_result_t<F, Args...>>;
  using Outcome = std::conditional_t<std::is_void_v<Result>, absl::Status, absl::StatusOr<Result>>;
  try {
    if constexpr (std::is_void_v<Result>) {
      std::invoke(std::forward<F>(f), std::forward<Args>(args)...);
      return Outcome();
    } else {
      return Outcome(std::invoke(std::forward<F>(f), std::forward<Args>(args)...));
    }
  } catch (const Error& error) {
    return Outcome(error.status());
  }
}

}  // namespace lamina
