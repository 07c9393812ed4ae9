#pragma once

#include <lamina/transforms/attribution/examples.h>

namespace lamina {
namespace attribution {

struct InfluenceOptions {
  /// Added to the curvature of the mean loss. Weight decay of λ/2 |params|² is a damping of λ.
  double damping = 0;
  /// Conjugate gradients stop when the residual is this fraction of the query's gradient.
  double rtol = 1e-3;
  /// Each iteration is a pass over the training data.
  int64_t max_iterations = 1000;
  /// Whether to use what the iterations have reached at their limit. By default that is an error.
  bool stop_at_limit = false;
  /// Memory follows the product of these two. Neither changes the result.
  int64_t batch_size = 64;
  int64_t query_batch_size = 8;
};

}  // namespace attribution

namespace internal {

Tensor predict_removals(const Tensors& params, const ExampleStream& train, const ExampleStream& queries,
                        const attribution::InfluenceOptions& options);

}  // namespace internal

namespace attribution {

/// By how much each query's loss would rise if each example were left out of training, as [queries, training
/// examples]. The curvature is Gauss and Newton's, so the loss of an example comes in two parts: `model(params,
/// example)` gives a tensor, and `loss(output, example)` is convex in that.
template <class Model, class Loss, class Params, class Train, class Queries>
Tensor influence(const Model& model, const Loss& loss, const Params& params, const Train& train, const Queries& queries,
                 const InfluenceOptions& options = {}) {
  const internal::Call call("attribution::influence");
  return internal::predict_removals(internal::parameter_leaves(internal::FlatTree::of(params)),
                                    internal::examples_of("the training data", train, params, model, loss),
                                    internal::examples_of("the queries", queries, params, model, loss), options);
}

}  // namespace attribution
}  // namespace lamina
