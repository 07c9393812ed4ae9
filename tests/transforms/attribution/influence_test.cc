#include "support/checks.h"
#include "transforms/attribution/classifier.h"

namespace lamina::test {
namespace {

Tensor loss_of_scores(const Tensor& scores, const Texts& text) { return cross_entropy(scores, text.label); }

TEST(Influence, MatchesAStoredGaussNewtonMatrix) {
  manual_seed(0);
  const Classifier c{randn({50, 2}, kFloat64), randn({4, 2}, kFloat64), randn({3, 4}, kFloat64), randn({3}, kFloat64)};
  const Texts train = random_texts(30);
  const Texts queries = random_texts(5);
  const auto raveled = ravel(c);
  Tensor matrix = 0.01 * eye(raveled.first.numel(), kFloat64);
  for (const Texts& text : tree_unstack(train)) {
    const Tensor j = jacrev([&](const Tensor& w) { return scores_of(raveled.second(w), text); })(raveled.first);
    matrix += matmul(transpose(j, 0, 1), matmul(hessian(loss_of_scores)(scores_of(c, text), text), j)) / 30;
  }
  const Tensor expected = gram(matmul(stored_gradients(c, queries), linalg::inv(matrix)), stored_gradients(c, train));
  const Tensor actual =
      attribution::influence(scores_of, loss_of_scores, c, train, queries,
                             {.damping = 0.01, .rtol = 1e-10, .batch_size = 16, .query_batch_size = 3});
  EXPECT_TRUE(near(values_of(actual), values_of(expected / 30), 1e-7));
}

TEST(Influence, PredictsLeavingOneOut) {
  manual_seed(0);
  constexpr int64_t kCount = 100;
  constexpr double kDecay = 0.01;
  const Tensor truth = randn({6});
  const auto draw = [&](int64_t count) {
    const Tensor x = randn({count, 6});
    return std::pair(x, bernoulli(sigmoid(matmul(x, truth))));
  };
  const auto train = draw(kCount);
  const auto queries = draw(4);
  const auto losses = [](const Tensor& w, const std::pair<Tensor, Tensor>& data) {
    return binary_cross_entropy_with_logits(matmul(data.first, w), data.second, {.reduction = kNone});
  };
  const auto fit = [&](const Tensor& counts) {
    const auto objective = [&](const Tensor& w) { return mean(counts * losses(w, train)) + kDecay / 2 * dot(w, w); };
    return newton(grad(objective), zeros({6}));
  };
  const Tensor w = fit(ones({kCount}));
  const auto change = [&](const Tensor& counts) { return losses(fit(counts), queries) - losses(w, queries); };
  const Tensor actual = vmap(change, {.out_dims = 1})(1 - eye(kCount));
  const Tensor predicted = attribution::influence(
      [](const Tensor& weights, const Tensor& x, const Tensor& /*y*/) { return dot(weights, x); },
      [](const Tensor& logit, const Tensor& /*x*/, const Tensor& y) {
        return binary_cross_entropy_with_logits(logit, y);
      },
      w, train, queries, {.damping = kDecay});
  const auto centred = [](const Tensor& x) { return x - unsqueeze(mean(x, 1), 1); };
  const auto correlation = amin(cosine_similarity(centred(predicted), centred(actual), 1)).item<double>();
  RecordProperty("correlation", std::to_string(correlation));
  EXPECT_GT(correlation, 0.98);
  EXPECT_NEAR((sum(abs(predicted)) / sum(abs(actual))).item<double>(), 1, 0.2);
}

TEST(Influence, RefusesWhatHasNotConverged) {
  manual_seed(0);
  Classifier c = random_classifier();
  const Texts texts = random_texts(8);
  const auto scores = [&](const attribution::InfluenceOptions& options) {
    return attribution::influence(scores_of, loss_of_scores, c, texts, random_texts(2), options);
  };
  EXPECT_ERROR(scores({.damping = 1e-3, .max_iterations = 2}), "attribution::influence: conjugate gradients did not");
  EXPECT_EQ(scores({.damping = 1e-3, .max_iterations = 2, .stop_at_limit = true}).shape(), (Shape{2, 8}));
  EXPECT_ERROR(scores({.max_iterations = 50}), "Raise the damping");
  EXPECT_ERROR(scores({.damping = -1}), "damping must be");
  c.bias = c.bias * NAN;
  EXPECT_ERROR(scores({.damping = 1, .stop_at_limit = true}), "not finite");
}

}  // namespace
}  // namespace lamina::test
