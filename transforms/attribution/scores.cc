#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/attribution/products.h>
#include <lamina/transforms/attribution/scores.h>
#include <lamina/transforms/compile.h>
#include <lamina/transforms/optim/clipping.h>
#include <lamina/transforms/tree/leaf_checks.h>
#include <lamina/transforms/vmap.h>

#include <cmath>

namespace lamina::internal {
namespace {

Tensor joined_over_batches(const ExampleStream& data, int64_t batch_size, int dim,
                           absl::FunctionRef<Tensor(const ExampleBatch&)> f) {
  Tensors parts;
  data.for_each_batch(batch_size, [&](const ExampleBatch& batch) { parts.push_back(f(batch)); });
  return cat(parts, dim);
}

Tensor summed_over_checkpoints(const Checkpoints& checkpoints, absl::FunctionRef<Tensor(const Tensors&)> f) {
  Tensor total;
  for (const auto& [params, learning_rate] : checkpoints) {
    const Tensor part = learning_rate * f(params);
    total = total.defined() ? total + part : part;
  }
  return total;
}

}  // namespace

void add_checkpoint(Checkpoints& checkpoints, const FlatTree& params, double learning_rate, const FlatTree& first) {
  const std::string name = name_of("checkpoint", static_cast<int>(checkpoints.size()));
  if (!std::isfinite(learning_rate)) fail("the learning rate of ", name, " is ", learning_rate, ".");
  checkpoints.push_back({parameter_leaves(params), learning_rate});
  check_same_shapes(params, name, first, "the first");
}

Tensor project_each(const Tensors& params, const ExampleStream& data, const attribution::Projection& projection,
                    int64_t batch_size) {
  return joined_over_batches(data, batch_size, 0, [&](const ExampleBatch& batch) {
    const auto project = [&](const Tensors& own, const Tensors& example) {
      return projection(batch.gradient(own, example));
    };
    return compile(vmap(project, {.in_dims = {kUnmapped, 0}}))(params, batch.examples);
  });
}

// The queries' gradients are found again for each batch, so that both sides of a product can stay as factors.
Tensor trace_influence(const Checkpoints& checkpoints, const ExampleStream& train, const ExampleStream& queries,
                       int64_t batch_size) {
  return joined_over_batches(train, batch_size, 1, [&](const ExampleBatch& batch) {
    return joined_over_batches(queries, batch_size, 0, [&](const ExampleBatch& asked) {
      const auto products = compile([&](const Tensors& params, const Tensors& rows, const Tensors& columns) {
        return inner_products(gradients_of(asked, params, rows), gradients_of(batch, params, columns));
      });
      return summed_over_checkpoints(
          checkpoints, [&](const Tensors& params) { return products(params, asked.examples, batch.examples); });
    });
  });
}

Tensor trace_self_influence(const Checkpoints& checkpoints, const ExampleStream& train, int64_t batch_size) {
  return joined_over_batches(train, batch_size, 0, [&](const ExampleBatch& batch) {
    const auto norms = compile([&](const Tensors& params, const Tensors& examples) {
      return per_example_norms(gradients_of(batch, params, examples));
    });
    return summed_over_checkpoints(checkpoints,
                                   [&](const Tensors& params) { return square(norms(params, batch.examples)); });
  });
}

}  // namespace lamina::internal
