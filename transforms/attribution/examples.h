#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <functional>
#include <tuple>

// How attribution reads data. They are a tree with the examples along dim 0, or `Shards` of such trees. A function of
// an example can take a tuple's elements as separate arguments.

namespace lamina {
namespace attribution {

/// Data in `count` parts, of which one is in memory at a time. `load(index)` gives a part, and the same one each time.
template <class Load>
struct Shards {
  int64_t count;
  Load load;
};
template <class Load>
Shards(int64_t, Load) -> Shards<Load>;

}  // namespace attribution

namespace internal {

/// A user's function, of the leaves of its first argument and those of an example.
using ExampleFunction = std::function<Tensor(const Tensors&, const Tensors&)>;

/// Some examples, and the functions that give their losses.
struct ExampleBatch {
  Tensors examples;
  ExampleFunction model;
  /// Of the model's output. Without one, that output is the loss.
  ExampleFunction loss_of_output{};

  Tensor output(const Tensors& params, const Tensors& example) const;
  Tensor loss_from(const Tensor& output, const Tensors& example) const;
  Tensors gradient(const Tensors& params, const Tensors& example) const;
  int64_t size() const { return examples[0].size(0); }
};

class ExampleStream {
 public:
  /// `role` names them in errors.
  ExampleStream(const char* role, int64_t shards, std::function<ExampleBatch(int64_t)> load)
      : role_(role), shards_(shards), load_(std::move(load)) {}

  /// Calls `visit` with all of them, in order. It is an error if there are none.
  void for_each_batch(int64_t batch_size, absl::FunctionRef<void(const ExampleBatch&)> visit) const;

 private:
  const char* role_;
  int64_t shards_;
  std::function<ExampleBatch(int64_t)> load_;
};

/// The leaves of parameters, which must be floating.
Tensors parameter_leaves(const FlatTree& params);
/// Those of data, which must agree in their number of examples.
Tensors example_leaves(const FlatTree& data, const char* role);

template <class F, class First, class Example>
ExampleFunction of_leaves(const F& f, const First& first_like, const Example& example_like) {
  return [&f, empty_first = without_leaves(first_like), empty_example = without_leaves(example_like)](
             const Tensors& first_leaves, const Tensors& example_leaves) -> Tensor {
    First first = empty_first;
    Example example = empty_example;
    FlatTree::of(first).assign(first_leaves);
    FlatTree::of(example).assign(example_leaves);
    const auto call = [&](const auto&... parts) -> Tensor {
      static_assert(std::is_invocable_r_v<Tensor, const F&, const First&, decltype(parts)...>,
                    "lamina: a loss or model must take its first argument and one example, and return a Tensor.");
      return f(std::as_const(first), parts...);
    };
    if constexpr (Tuple<Example> && !std::is_invocable_v<const F&, const First&, const Example&>) {
      return std::apply(call, example);
    } else {
      return call(example);
    }
  };
}

/// `data` under a model, and under any loss of its output. The arguments must outlive the result.
template <class Data, class Params, class Model, class... Loss>
ExampleStream examples_of(const char* role, const Data& data, const Params& params, const Model& model,
                          const Loss&... loss) {
  const auto batch_of = [&, role]<class Shard>(const Shard& shard) {
    static_assert(contains_tensor<Params>() && contains_tensor<Shard>(),
                  "lamina: attribution needs parameters and data that hold tensors.");
    return ExampleBatch{example_leaves(FlatTree::of(shard), role), of_leaves(model, params, shard),
                        of_leaves(loss, Tensor(), shard)...};
  };
  if constexpr (requires { []<class Load>(const attribution::Shards<Load>& /*shards*/) {}(data); }) {
    return {role, data.count, [&data, batch_of](int64_t index) {
              const auto shard = [&] {
                const auto unnamed = Call::pause();
                return data.load(index);
              }();
              return batch_of(shard);
            }};
  } else {
    return {role, 1, [&data, batch_of](int64_t /*index*/) { return batch_of(data); }};
  }
}

}  // namespace internal
}  // namespace lamina
