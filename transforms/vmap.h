#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/functorch/randomness.h>
#include <lamina/tensor/core/by_name.h>
#include <lamina/transforms/call/wrapped.h>
#include <lamina/transforms/map_dims.h>

#include <optional>
#include <span>
#include <utility>

namespace lamina {

/// The options of `vmap`, which are given by name.
struct VmapOptions {
  LAMINA_BY_NAME(MapDims);
  /// The dim along which each argument holds its examples: an entry for each argument, or one for all.
  MapDims in_dims = 0;
  /// Where the examples go in the result: an entry for each element of a tuple, or one for all.
  MapDims out_dims = 0;
  /// What a random operation without a key does.
  Randomness randomness = kError;
  /// How many examples to run at once, to bound the memory in use. By default, all.
  std::optional<int64_t> chunk_size{};
};

namespace internal {

void check_chunk_size(std::optional<int64_t> chunk_size);

/// Where random operations get their keys: as the options say, or just as they would without the `vmap`.
enum class Draws : uint8_t { kAsOptionsSay, kAsOutside };

/// Runs `body` on each chunk of `arguments`, and leaves the joined results in the tree that its last call gave.
void run_vmap(const VmapOptions& options, std::span<const FlatTree> arguments, bool returns_tuple,
              absl::FunctionRef<WholeTree(bool last)> body, Draws draws = Draws::kAsOptionsSay);

template <class F>
class Mapped {
 public:
  Mapped(F f, VmapOptions options) : f_(std::move(f)), options_(std::move(options)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    if constexpr (!(contains_tensor<Args>() || ...)) {
      static_assert(kNever<F>, "lamina: vmap needs an argument that holds a tensor to map over.");
      return Refused();
    } else if constexpr (!can_transform<F, Args...>()) {
      return Refused();
    } else {
      const auto run = [this](std::span<const FlatTree> arguments, absl::FunctionRef<WholeTree(bool)> body) {
        run_vmap(options_, arguments, Tuple<ResultFor<F, Args...>>, body);
      };
      return call_under(run, f_, std::forward<Args>(args)...);
    }
  }

  friend int mapped_rank(const Mapped& mapped) { return mapped_rank(mapped.f_) + mapped.own_rank(); }

 private:
  int own_rank() const { return DimResolver::maps_first(options_.out_dims) ? 1 : 0; }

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
