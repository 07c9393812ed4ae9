// Leaving out one of n examples moves the parameters by (G + damping)⁻¹ g / n, where g is its gradient and G the mean
// Gauss-Newton matrix. That is symmetric, so one solve for a query's gradient serves for all the examples.

#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/attribution/influence.h>
#include <lamina/transforms/attribution/products.h>
#include <lamina/transforms/compile.h>
#include <lamina/transforms/grad.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/solvers/conjugate_gradients.h>
#include <lamina/transforms/tree/ravel.h>
#include <lamina/transforms/vjp.h>
#include <lamina/transforms/vmap.h>

#include <cmath>

namespace lamina::internal {
namespace {

using attribution::InfluenceOptions;

void check_influence_options(const InfluenceOptions& options) {
  if (!(options.damping >= 0 && std::isfinite(options.damping)))
    fail("damping must be finite and at least 0, but is ", options.damping, ".");
  if (!(options.rtol > 0 && options.rtol < 1)) fail("rtol must be between 0 and 1, but is ", options.rtol, ".");
  if (options.max_iterations < 1) fail("max_iterations must be at least 1, but is ", options.max_iterations, ".");
}

/// The sum over a batch of Jᵀ H J `direction`, where J is the model's Jacobian and H the Hessian of the loss.
Tensors gauss_newton_product(const ExampleBatch& batch, const Tensors& params, const Tensors& examples,
                             const Tensors& direction) {
  const auto outputs = [&](const Tensors& own) {
    return vmap([&](const Tensors& example) { return batch.output(own, example); })(examples);
  };
  const auto total_loss = [&](const Tensor& all) {
    return sum(vmap(std::bind_front(&ExampleBatch::loss_from, &batch))(all, examples));
  };
  const Tensor change = jvp(outputs, std::make_tuple(params), std::make_tuple(direction)).second;
  const auto [all, pullback] = vjp(outputs, params);
  return std::get<0>(pullback(hvp(total_loss, all, change)));
}

class Curvature {
 public:
  Curvature(const Tensors& params, const ExampleStream& train, const InfluenceOptions& options)
      : params_(params), train_(train), options_(options), unravel_(ravel(params).second) {}

  Tensors solve(const Tensors& gradient) const {
    const Tensor b = ravel(gradient).first;
    const auto times = std::bind_front(&Curvature::product, this);
    // The running residual drifts from the true one, so it aims lower.
    const Tensor u =
        conjugate_gradients(Call::current(), times, std::identity(), b, options_.rtol / 2, options_.max_iterations);
    const Tensor residual = length_of(b - times(u));
    check(isfinite(residual), "the gradient of a query, or the curvature of a training example, is not finite.");
    check(dot(u, b) >= 0, "the curvature is negative, so the loss is not convex in the model's output.");
    if (!options_.stop_at_limit) {
      check(residual <= options_.rtol * length_of(b),
            "conjugate gradients did not converge. Raise the damping, max_iterations or rtol, and see that the loss is "
            "convex in the model's output.");
    }
    return unravel_(u);
  }

 private:
  Tensor product(const Tensor& u) const {
    const Tensors direction = unravel_(u);
    Tensor total;
    int64_t count = 0;
    train_.for_each_batch(options_.batch_size, [&](const ExampleBatch& batch) {
      const auto of_batch = [&](const Tensors& params, const Tensors& examples, const Tensors& along) {
        return ravel(gauss_newton_product(batch, params, examples, along)).first;
      };
      // A float32 sum over many batches would lose the digits that the iteration needs.
      const Tensor part = compile(of_batch)(params_, batch.examples, direction).to(kFloat64);
      total = count == 0 ? part : std::move(total) + part;
      count += batch.size();
    });
    return (total / count).to(u.dtype()) + options_.damping * u;
  }

  const Tensors& params_;
  const ExampleStream& train_;
  const InfluenceOptions& options_;
  std::function<Tensors(const Tensor&)> unravel_;
};

}  // namespace

Tensor predict_removals(const Tensors& params, const ExampleStream& train, const ExampleStream& queries,
                        const InfluenceOptions& options) {
  check_influence_options(options);
  for (const Tensor& x : params) {
    if (is_half(x.dtype())) fail("params hold ", x.dtype(), ", which is too coarse to converge in. Use float32.");
  }
  const Curvature curvature(params, train, options);
  Tensors rows;
  queries.for_each_batch(options.query_batch_size, [&](const ExampleBatch& asked) {
    const Tensors solutions =
        vmap(std::bind_front(&Curvature::solve, &curvature))(gradients_of(asked, params, asked.examples));
    Tensors columns;
    train.for_each_batch(options.batch_size, [&](const ExampleBatch& batch) {
      const auto products = [&](const Tensors& own, const Tensors& examples, const Tensors& directions) {
        return inner_products(directions, gradients_of(batch, own, examples));
      };
      columns.push_back(compile(products)(params, batch.examples, solutions));
    });
    const Tensor all = cat(columns, 1);
    rows.push_back(all / all.size(1));
  });
  return cat(rows);
}

}  // namespace lamina::internal
