#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/privacy/accounting.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace lamina {
namespace privacy {

/// How an example's gradient is brought within `max_norm`.
enum class Clipping : uint8_t {
  kFlat,      ///< As a whole, if it is longer.
  kPerLayer,  ///< Each of its n tensors by itself, to `max_norm` / sqrt(n).
  kAutomatic  ///< It is always scaled, by `max_norm` / (its norm + 0.01), so that `max_norm` needs no tuning.
};
using enum Clipping;

/// The processes that share the work of a step. `mpi::ranks` makes one; by default there is just this process.
struct Ranks {
  using Exchange = std::function<std::vector<Tensor>(std::vector<Tensor>)>;

  int rank = 0;
  int size = 1;
  Exchange sum = std::identity();
  Exchange from_first = std::identity();
};

/// The options of `privacy::grad`. The first two must be given.
struct GradOptions {
  double noise_multiplier = internal::kUnset;
  double sampling_rate = internal::kUnset;
  double max_norm = 1;
  Clipping clipping = kFlat;
  /// How many examples are worked on at once. It changes the time and memory, but not the result.
  int64_t micro_batch_size = 64;
  /// For each example, an integer that names its user. Then whole users are sampled, clipped and protected, and the
  /// gradient of a user is the mean of their examples'.
  std::optional<Tensor> groups{};
  Ranks ranks{};
  /// Makes the samples and the noise repeat, for tests. **Whoever knows it can remove the noise.**
  std::optional<uint64_t> insecure_seed{};
};

}  // namespace privacy

namespace internal {

/// A loss for one example, from the leaves of the parameters and of the example.
using FlatLoss = absl::FunctionRef<Tensor(const Tensors&, const Tensors&)>;

/// Replaces the leaves of `params` by their private gradient.
void take_private_gradient(FlatLoss loss, const privacy::GradOptions& options, privacy::Accountant& accountant,
                           const FlatTree& params, const FlatTree& data);

}  // namespace internal

namespace privacy {

/// From `loss(params, example...)` for one example, makes `f(accountant, params, data...)`, whose `data` hold **all**
/// the examples along dim 0. Each call charges the accountant for a step of DP-SGD, takes a Poisson sample, and gives
/// the noisy sum of its clipped gradients, divided by its expected size.
template <class F>
auto grad(F loss, GradOptions options) {
  return [loss = std::move(loss), options = std::move(options)]<class Params, class... Data>(
             Accountant& accountant, Params params, const Data&... data) -> Params {
    using internal::FlatTree;
    static_assert(internal::contains_tensor<Params>() && (internal::contains_tensor<Data>() || ...),
                  "lamina: a private gradient needs parameters and data that hold tensors.");
    static_assert(
        std::is_invocable_r_v<Tensor, const F&, const Params&, const Data&...>,
        "lamina: the loss must take the parameters and one example of each of the data, and return a Tensor.");
    const std::tuple<Data...> all(data...);
    const auto flat_loss = [&](const internal::Tensors& own, const internal::Tensors& example) -> Tensor {
      std::tuple<Params, Data...> arguments(params, data...);
      internal::Tensors leaves = own;
      leaves.insert(leaves.end(), example.begin(), example.end());
      FlatTree::of(arguments).assign(leaves);
      return std::apply(loss, std::as_const(arguments));
    };
    internal::take_private_gradient(flat_loss, options, accountant, FlatTree::of(params), FlatTree::of(all));
    return params;
  };
}

}  // namespace privacy
}  // namespace lamina
