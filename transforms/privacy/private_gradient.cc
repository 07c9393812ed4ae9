#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/compile.h>
#include <lamina/transforms/grad.h>
#include <lamina/transforms/optim/clipping.h>
#include <lamina/transforms/privacy/micro_batches.h>
#include <lamina/transforms/privacy/private_gradient.h>
#include <lamina/transforms/privacy/secret_stream.h>
#include <lamina/transforms/privacy/secure_random.h>
#include <lamina/transforms/tree/leaf_checks.h>
#include <lamina/transforms/vmap.h>

#include <cmath>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

using privacy::GradOptions;

constexpr const char* kPrivateGrad = "privacy::grad";

/// Rounding can take a clipped gradient this far past its limit.
constexpr double kClippingSlack = 1 + 1e-5;

enum Purpose : uint8_t { kForSample, kForNoise };

void check_options(const GradOptions& options) {
  if (!(options.max_norm >= 1e-20 && options.max_norm <= 1e20))
    fail("max_norm must be from 1e-20 to 1e20, but is ", options.max_norm, ".");
  if (options.micro_batch_size < 1 || options.micro_batch_size > 1 << 20)
    fail("micro_batch_size must be from 1 to 2^20, but is ", options.micro_batch_size, ".");
  if (options.sampling_rate == 0) fail("sampling_rate must be above 0.");
  const privacy::Ranks& ranks = options.ranks;
  if (ranks.rank < 0 || ranks.rank >= ranks.size) fail("there is no rank ", ranks.rank, " among ", ranks.size, ".");
}

Tensors clipped_total(Tensors gradients, const GradOptions& options) {
  if (options.clipping == privacy::kFlat) return clipped_sum(std::move(gradients), options.max_norm);
  if (options.clipping == privacy::kPerLayer) {
    const double each = options.max_norm / std::sqrt(static_cast<double>(gradients.size()));
    for (Tensor& x : gradients) x = clipped_sum(std::move(x), each);
    return gradients;
  }
  constexpr double kStabilizer = 0.01;  // From Bu et al., "Automatic clipping", 2023.
  sum_normalized_examples(FlatTree::of(gradients), options.max_norm, kStabilizer);
  return gradients;
}

/// The sum of the clipped gradients of a micro-batch's units.
Tensors sum_of_micro_batch(FlatLoss loss, const GradOptions& options, const Tensors& params, const Tensors& data,
                           const MicroBatch& batch) {
  const auto weighted_loss = [&](const Tensors& own, const Tensors& example, const Tensor& weight) {
    const Tensor value = loss(own, example);
    const Call call(kPrivateGrad);
    if (value.numel() != 1 || !is_floating_point(value.dtype()))
      fail("the loss must be one floating number, but is ", value.dtype(), " of shape ", value.shape(), ".");
    return sum(value) * weight.to(computing_dtype(value.dtype()));
  };
  const VmapOptions over_rows{.in_dims = {kUnmapped, 0, 0}, .randomness = kDifferent};
  const auto loss_of_group = [&](const Tensors& own, const Tensors& examples, const Tensor& weights) {
    return sum(vmap(weighted_loss, over_rows)(own, examples, weights));
  };
  const bool are_alone = batch.examples.size(1) == 1;
  const auto total = [&](const Tensors& own, const Tensors& examples, const Tensor& weights) {
    return clipped_total(are_alone ? vmap(grad(weighted_loss), over_rows)(own, examples, weights)
                                   : vmap(grad(loss_of_group), over_rows)(own, examples, weights),
                         options);
  };
  const Shape shape = are_alone ? Shape{batch.examples.size(0)} : batch.examples.shape();
  Tensors examples;
  for (const Tensor& x : data) examples.push_back(unflatten(index_select(x, 0, flatten(batch.examples)), 0, shape));
  return compile(total)(params, examples, reshape(batch.weights, shape));
}

/// Every rank draws the first one's sample, and takes a share of it.
std::vector<int64_t> own_share_of_sample(const SecretStream& own_stream, int64_t units, const GradOptions& options) {
  const privacy::Ranks& ranks = options.ranks;
  const Tensor settings =
      tensor({static_cast<double>(units), options.sampling_rate, options.noise_multiplier, options.max_norm});
  const Tensors firsts = ranks.from_first({own_stream.key(), settings});
  if (any(ranks.sum({ne(firsts[1], settings)})[0]).item<bool>())
    fail("the ranks differ in their settings or their number of examples. Each must be given all the data.");
  const std::vector<int64_t> all = SecretStream(firsts[0]).sample(units, options.sampling_rate);
  const auto start_of = [&](int rank) { return all.begin() + std::ssize(all) * rank / ranks.size; };
  return {start_of(ranks.rank), start_of(ranks.rank + 1)};
}

}  // namespace

void take_private_gradient(FlatLoss loss, const GradOptions& options, privacy::Accountant& accountant,
                           const FlatTree& params, const FlatTree& data) {
  const Call call(kPrivateGrad);
  check_outside_transforms();
  check_options(options);
  check_floating_leaves(params, "params");
  for (const Tensor& x : params.leaves()) check_floating(x);
  const Tensors values = plain_values(params.usable_leaves("params"));
  const Units units(common_size(data, 0, " Each tensor of the data must hold all the examples along dim 0."),
                    options.groups);
  const Tensors examples = plain_values(data.usable_leaves("the data"));
  if (units.count() == 0) fail("the data hold no examples.");

  const auto stream_for = [&, step = accountant.steps()](Purpose purpose) {
    return options.insecure_seed ? SecretStream::repeatable(*options.insecure_seed, step, purpose)
                                 : SecretStream::fresh();
  };
  // This comes before the data are read, so that a step which fails on them has been paid for too.
  accountant.charge({options.noise_multiplier, options.sampling_rate});

  Tensors total;
  const std::vector<int64_t> sample = own_share_of_sample(stream_for(kForSample), units.count(), options);
  for (const MicroBatch& batch : units.micro_batches(sample, options.micro_batch_size)) {
    const auto unnamed = Call::pause();
    Tensors part = sum_of_micro_batch(loss, options, values, examples, batch);
    for (size_t i = 0; i < total.size(); ++i) part[i] += std::move(total[i]);
    total = std::move(part);
  }
  for (size_t i = total.size(); i < values.size(); ++i)
    total.push_back(zeros(values[i].shape(), computing_dtype(values[i].dtype())));

  total = options.ranks.sum(plain_values(std::move(total)));
  const double deviation = options.noise_multiplier * options.max_norm * kClippingSlack;
  if (options.ranks.rank == 0) total = stream_for(kForNoise).with_noise(std::move(total), deviation);
  total = options.ranks.from_first(std::move(total));
  // The true size of the sample depends on the data, so dividing by that would leak.
  for (Tensor& x : total) x /= options.sampling_rate * static_cast<double>(units.count());
  params.assign(total);
}

}  // namespace lamina::internal
