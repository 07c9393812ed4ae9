#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/attribution/examples.h>
#include <lamina/transforms/grad.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

Tensor call_unnamed(const ExampleFunction& f, const Tensors& first, const Tensors& example) {
  const auto unnamed = Call::pause();
  return f(first, example);
}

}  // namespace

Tensor ExampleBatch::output(const Tensors& params, const Tensors& example) const {
  return call_unnamed(model, params, example);
}

Tensor ExampleBatch::loss_from(const Tensor& output, const Tensors& example) const {
  const Tensor value = loss_of_output ? call_unnamed(loss_of_output, {output}, example) : output;
  if (value.numel() != 1 || !is_floating_point(value.dtype()))
    fail("the loss must be one floating number, but is ", value.dtype(), " of shape ", value.shape(), ".");
  return sum(value);
}

Tensors ExampleBatch::gradient(const Tensors& params, const Tensors& example) const {
  Tensors leaves = grad([&](const Tensors& own) { return loss_from(output(own, example), example); })(params);
  for (Tensor& x : leaves) x = widened(x);
  return leaves;
}

void ExampleStream::for_each_batch(int64_t batch_size, absl::FunctionRef<void(const ExampleBatch&)> visit) const {
  if (batch_size < 1) fail("a batch must hold at least 1 example, but its size is given as ", batch_size, ".");
  bool has_any = false;
  for (int64_t index = 0; index < shards_; ++index) {
    ExampleBatch batch = load_(index);
    const Tensors shard = batch.examples;
    const int64_t count = batch.size();
    for (int64_t first = 0; first < count; first += batch.size()) {
      for (size_t i = 0; i < shard.size(); ++i)
        batch.examples[i] = narrow(shard[i], 0, first, std::min(batch_size, count - first));
      visit(batch);
      has_any = true;
    }
  }
  if (!has_any) fail(role_, " hold no examples.");
}

Tensors parameter_leaves(const FlatTree& params) {
  if (params.size() == 0) fail("params hold no tensors.");
  check_floating_leaves(params, "params");
  for (const Tensor& x : params.leaves()) check_floating(x);
  return params.usable_leaves("params");
}

Tensors example_leaves(const FlatTree& data, const char* role) {
  common_size(data, 0, " Each tensor of the data must hold the examples along dim 0.");
  return data.usable_leaves(role);
}

}  // namespace lamina::internal
