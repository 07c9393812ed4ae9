// Per-sample gradients that come out of a `cond` on which the examples differ.
#include <cmath>
#include <functional>
#include <map>
#include <string>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

/// Takes a table, a filter, a matrix, and for each example its tokens and a number that picks its branches.
Tensors gradients_through_branches(const Tensors& all) {
  const auto loss = [](const Tensors& p, const Tensor& tokens, const Tensor& choice) {
    const auto embedded = [&] { return transpose(embedding(tokens, p[0]), 0, 1); };
    const auto convolved = [&] { return sum(tanh(conv1d(embedded(), p[1])), 1); };
    const auto pooled = [&] { return tanh(linear(mean(embedded(), 1), p[2])); };
    const auto nested = [&] {
      return cond(choice < -0.5, pooled, [&] { return linear(pooled(), p[2]) * sqrt(-choice); });
    };
    return sum(square(cond(choice > 0, convolved, nested)));
  };
  return vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(Tensors(all.begin(), all.begin() + 3), all[3], all[4]);
}

Tensors clipped_through_branches(const Tensors& all) { return clipped_sum(gradients_through_branches(all), 0.5); }

Tensors branching_arguments(int64_t width, int64_t examples, double lowest, double highest) {
  Sampler sampler("branches");
  const auto weight = [&](const Shape& shape) { return sampler.uniform(shape, kFloat64, -0.2, 0.2); };
  return {weight({2 * width, width}), weight({width, width, 2}), weight({width, width}),
          sampler.uniform({examples, 3}, kInt64, 0, 2.0 * width),
          sampler.uniform({examples}, kFloat64, lowest, highest)};
}

TEST(Branches, AgreeWithEagerHoweverTheExamplesDivide) {
  for (const auto& [lowest, highest] : {std::pair(-1.0, 1.0), {0.1, 1.0}, {-1.0, -0.6}, {-1.0, 0.15}}) {
    const Tensors arguments = branching_arguments(4, 13, lowest, highest);
    for (const TreeFunction job : {gradients_through_branches, clipped_through_branches}) {
      EXPECT_TRUE(compiles_faithfully(job, arguments)) << lowest << " to " << highest;
      EXPECT_TRUE(jits_faithfully(job, arguments)) << lowest << " to " << highest;
    }
  }
}

TEST(Branches, KeepTheirNanFromOtherExamples) {
  Tensors arguments = branching_arguments(4, 9, -1, 1);
  arguments[2] = index_put(arguments[2], {0, 0}, NAN);
  EXPECT_TRUE(any(isfinite(per_example_norms(gradients_through_branches(arguments)))).item<bool>());
  for (const TreeFunction job : {gradients_through_branches, clipped_through_branches}) {
    EXPECT_TRUE(compiles_faithfully(job, arguments));
    EXPECT_TRUE(jits_faithfully(job, arguments));
  }
}

TEST(Branches, StoreNoGradientsWhateverIsDoneToTheWeight) {
  using Loss = std::function<Tensor(const Tensor&, const Tensor&)>;
  const auto layer = [](const Tensor& w, const Tensor& x) { return tanh(linear(x, w)); };
  const auto if_positive = [](const Tensor& x, const auto& f) { return cond(flatten(x)[0] > 0, f, [&] { return x; }); };
  const std::map<std::string, Loss> losses = {
      {"shared with earlier layers",
       [&](const Tensor& w, const Tensor& x) {
         const Tensor h = layer(transpose(w, 0, 1), layer(w, x));
         return sum(cond(x[0][0] > 0, [&] { return layer(w, h); }, [&] { return layer(w, -h); }));
       }},
      {"normalised",
       [&](const Tensor& w, const Tensor& x) { return sum(if_positive(x, [&] { return layer(normalize(w), x); })); }},
      {"for each token", [&](const Tensor& w, const Tensor& x) {
         return sum(vmap([&](const Tensor& token) { return if_positive(token, [&] { return layer(w, token); }); })(x));
       }}};
  Sampler sampler("weights");
  const Tensors arguments = {sampler.uniform({128, 128}, kFloat64, -0.1, 0.1), sampler.uniform({512, 2, 128})};
  for (const auto& entry : losses) {
    const TreeFunction job = [&](const Tensors& x) {
      return Tensors{clipped_sum(vmap(grad(entry.second), {.in_dims = {kUnmapped, 0}})(x[0], x[1]), 1.0)};
    };
    const auto jitted = internal::jit_with(with_machine_code({}), job, arguments);
    const size_t all_gradients = sizeof(double) * 128 * 128 * 512;
    EXPECT_LT(peak_bytes_of([&] { compile(job)(arguments); }), all_gradients / 2) << entry.first;
    EXPECT_LT(peak_bytes_of([&] { jitted(arguments); }), all_gradients / 2) << entry.first;
    EXPECT_TRUE(compiles_faithfully(job, {arguments[0], arguments[1][Slice(0, 21)]})) << entry.first;
    EXPECT_TRUE(same_outcome(jitted(arguments), job(arguments))) << entry.first;
  }
}

TEST(Branches, StoreNoGradientsForAClippedSum) {
  constexpr int64_t kWidth = 96;
  constexpr int64_t kExamples = 256;
  const Tensors arguments = branching_arguments(kWidth, kExamples, -1, 1);
  const size_t all_gradients = 5 * sizeof(double) * kWidth * kWidth * kExamples;
  const auto jitted = internal::jit_with(with_machine_code({}), clipped_through_branches, arguments);
  EXPECT_LT(peak_bytes_of([&] { compile(clipped_through_branches)(arguments); }), all_gradients / 6);
  EXPECT_LT(peak_bytes_of([&] { jitted(arguments); }), all_gradients / 6);
  EXPECT_TRUE(same_outcome(jitted(arguments), clipped_through_branches(arguments)));
}

}  // namespace
}  // namespace lamina::test
