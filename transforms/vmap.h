#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/functorch/randomness.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/map_dims.h>

#include <optional>
#include <span>
#include <type_traits>
#include <utility>

namespace lamina {

struct VmapOptions {
  /// The dim along which each argument holds its examples: an entry for each argument, or one for all.
  MapDims in_dims = 0;
  /// Where the examples go in the result: an entry for each element of a tuple, or one for all.
  MapDims out_dims = 0;
  Randomness randomness = kError;
  /// How many examples to run at once, to bound the memory in use. By default, all.
  std::optional<int64_t> chunk_size{};
};

namespace internal {

void check_chunk_size(std::optional<int64_t> chunk_size);

/// Runs `body` on each chunk of `arguments`, and leaves the joined results in the tree that its last call gave.
void run_vmap(const VmapOptions& options, std::span<const FlatTree> arguments, bool returns_tuple,
              absl::FunctionRef<FlatTree(bool last)> body);

/// How many dims of the result of `f` come from mapping. `grad` sums over just those.
template <class F>
int mapped_rank(const F& f) {
  if constexpr (requires { f.lamina_mapped_rank(); }) return f.lamina_mapped_rank();
  return 0;
}

template <class F>
class Mapped {
 public:
  Mapped(F f, VmapOptions options) : f_(std::move(f)), options_(std::move(options)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    static_assert((Tree<Args> || ...) || (contains_tensor<Args>() || ...),
                  "lamina: vmap needs an argument that holds a tensor to map over.");
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    using Result = decltype(arguments.call(f_));
    if constexpr (std::is_void_v<Result>) {
      run_vmap(options_, arguments.trees(), false, [&](bool last) { return arguments.call(f_, last), FlatTree(); });
    } else {
      std::optional<Result> result;
      run_vmap(options_, arguments.trees(), Tuple<Result>,
               [&](bool last) { return FlatTree::of(result.emplace(arguments.call(f_, last))); });
      return std::move(result).value();
    }
  }

  int lamina_mapped_rank() const {
    return mapped_rank(f_) + static_cast<int>(DimResolver::maps_first(options_.out_dims));
  }

 private:
  mutable F f_;
  VmapOptions options_;
};

}  // namespace internal

/// Turns `f`, written for one example, into a function of a batch. It gives what a loop and `stack` would, but runs
/// each operation once for all examples.
template <class F = internal::TensorFunction>
auto vmap(F f, VmapOptions options = {}) {
  return internal::Mapped<F>(std::move(f), std::move(options));
}

}  // namespace lamina
