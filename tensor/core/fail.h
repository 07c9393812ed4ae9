#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/float_mode.h>
#include <lamina/tensor/core/scoped_value.h>
#include <lamina/tensor/core/shape.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Raises `lamina::Error` without including it, since Abseil's status headers are slow to compile.
namespace lamina::internal {

/// Names the running operation for errors. The outermost name wins, so a composite operation is blamed rather than
/// the parts that the user never called. It must be paused or gone while a user's function runs.
/// It also shields the operation from the host's floating-point mode.
class Call {
 public:
  explicit Call(const char* name) : outer_(current_), mode_(/*is_needed=*/outer_ == nullptr) {
    if (outer_ == nullptr) current_ = name;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { current_ = outer_; }

  static const char* current() { return current_; }
  /// What an error starts with: `current`, or the library's name outside any operation.
  static const char* name_for_errors() { return current_ != nullptr ? current_ : "lamina"; }

  /// Forgets the running operation until the end of the scope, so that a user's function can be run from inside one.
  [[nodiscard]] static ScopedValue<const char*> pause() { return {current_, nullptr}; }

 private:
  static inline constinit thread_local const char* current_ = nullptr;
  const char* outer_;
  StandardFloatMode mode_;
};

/// The `absl::StatusCode` of the same name.
enum class Cause : uint8_t { kInvalidArgument, kOutOfRange, kFailedPrecondition, kResourceExhausted };

/// One part of a message.
struct Text {
  Text(const char* text);
  Text(std::string_view text);
  Text(const std::string& text);
  Text(std::integral auto number) : value(std::to_string(number)) {}
  Text(Dim dim) : Text(static_cast<int>(dim)) {}
  Text(double number);
  Text(DType dtype);
  Text(const Shape& shape);
  Text(const Dims& dims);

  std::string value;
};

[[noreturn]] void raise(Cause cause, std::initializer_list<Text> parts);

/// Throws an `Error` whose message is the current `Call`'s name and then `parts`.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Cause cause, const Parts&... parts) {
  raise(cause, {parts...});
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  raise(Cause::kInvalidArgument, {parts...});
}

}  // namespace lamina::internal
