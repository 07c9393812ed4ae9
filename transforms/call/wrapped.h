#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>

#include <span>
#include <utility>

namespace lamina::internal {

/// How many dims of the result of a function come from mapping. `grad` sums over just those.
template <class F>
int mapped_rank(const F& /*f*/) {
  return 0;
}

/// The compiled code of a transform, as `call_under` runs it.
using Runner = void(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body);

/// A function that gives what `F` gives, computed in the way of `kRun`.
template <class F, Runner* kRun>
class Wrapped {
 public:
  explicit Wrapped(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    return call_under(kRun, f_, std::forward<Args>(args)...);
  }

  friend int mapped_rank(const Wrapped& wrapped) { return mapped_rank(wrapped.f_); }

 private:
  mutable F f_;
};

}  // namespace lamina::internal
