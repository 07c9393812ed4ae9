#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/vmap.h>

#include <optional>
#include <type_traits>
#include <utility>

namespace lamina {
namespace internal {

void run_checkpoint(absl::FunctionRef<FlatTree()> body);

template <class F>
class Checkpointed {
 public:
  explicit Checkpointed(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    std::optional<std::remove_cvref_t<std::invoke_result_t<F&, Args...>>> result;
    run_checkpoint([&] { return FlatTree::of(result.emplace(f_(std::forward<Args>(args)...))); });
    return std::move(result).value();
  }

  int lamina_mapped_rank() const { return mapped_rank(f_); }

 private:
  mutable F f_;
};

}  // namespace internal

/// `f`, for whose derivatives only what it takes and captures is kept. The rest is computed again in the backward pass,
/// from a record of its operations, with the same branches and random numbers. `f` itself is called only once.
template <class F = internal::TensorFunction>
auto checkpoint(F f) {
  return internal::Checkpointed<F>(std::move(f));
}

}  // namespace lamina
