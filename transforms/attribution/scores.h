#pragma once

#include <lamina/transforms/attribution/examples.h>
#include <lamina/transforms/attribution/projection.h>
#include <lamina/transforms/tree/outline.h>

// What gradients say of each training example. `loss(params, example)` is for one example, and is run under `compile`
// on a batch at a time, so its gradients are seldom stored.

namespace lamina {
namespace attribution {

struct Options {
  /// How many examples are worked on at once. It changes the time and memory, but not the result.
  int64_t batch_size = 64;
};

/// The parameters at some point in training, and the learning rate there.
template <class Params>
struct Checkpoint {
  Params params;
  double learning_rate = 1;
  LAMINA_FIELDS(params, learning_rate);
};

}  // namespace attribution

namespace internal {

using Checkpoints = std::vector<attribution::Checkpoint<Tensors>>;

Tensor project_each(const Tensors& params, const ExampleStream& data, const attribution::Projection& projection,
                    int64_t batch_size);
Tensor trace_influence(const Checkpoints& checkpoints, const ExampleStream& train, const ExampleStream& queries,
                       int64_t batch_size);
Tensor trace_self_influence(const Checkpoints& checkpoints, const ExampleStream& train, int64_t batch_size);

/// Adds `params`, which must be like the `first`.
void add_checkpoint(Checkpoints& checkpoints, const FlatTree& params, double learning_rate, const FlatTree& first);

template <class Params>
Checkpoints flat_checkpoints(const std::vector<attribution::Checkpoint<Params>>& checkpoints) {
  if (checkpoints.empty()) fail("there are no checkpoints.");
  Checkpoints flat;
  const auto plain_fields = [](const Params& params) {
    return WholeTree::fields_only(params).spelling(/*is_for_comparison=*/true).words;
  };
  for (const auto& [params, learning_rate] : checkpoints) {
    add_checkpoint(flat, FlatTree::of(params), learning_rate, FlatTree::of(checkpoints[0].params));
    if (plain_fields(params) != plain_fields(checkpoints[0].params))
      fail("the checkpoints differ in a field that is not a tensor. Score each by itself, and add the scores.");
  }
  return flat;
}

}  // namespace internal

namespace attribution {

/// The projection of each example's gradient, as [examples, length].
template <class Loss, class Params, class Data>
Tensor project_gradients(const Loss& loss, const Params& params, const Data& data, const Projection& projection,
                         const Options& options = {}) {
  const internal::Call call("attribution::project_gradients");
  return internal::project_each(internal::parameter_leaves(internal::FlatTree::of(params)),
                                internal::examples_of("the data", data, params, loss), projection, options.batch_size);
}

/// TracIn's scores, as [queries, training examples]: the inner products of their gradients, times the learning rate,
/// summed over the checkpoints. A positive score says that training on the example lowered the query's loss.
template <class Loss, class Params, class Train, class Queries>
Tensor tracin(const Loss& loss, const std::vector<Checkpoint<Params>>& checkpoints, const Train& train,
              const Queries& queries, const Options& options = {}) {
  const internal::Call call("attribution::tracin");
  const internal::Checkpoints flat = internal::flat_checkpoints(checkpoints);
  const Params& like = checkpoints[0].params;
  return internal::trace_influence(flat, internal::examples_of("the training data", train, like, loss),
                                   internal::examples_of("the queries", queries, like, loss), options.batch_size);
}

/// Each example's TracIn score on itself. Mislabelled examples tend to have the highest.
template <class Loss, class Params, class Train>
Tensor self_influence(const Loss& loss, const std::vector<Checkpoint<Params>>& checkpoints, const Train& train,
                      const Options& options = {}) {
  const internal::Call call("attribution::self_influence");
  const internal::Checkpoints flat = internal::flat_checkpoints(checkpoints);
  return internal::trace_self_influence(
      flat, internal::examples_of("the training data", train, checkpoints[0].params, loss), options.batch_size);
}

}  // namespace attribution
}  // namespace lamina
