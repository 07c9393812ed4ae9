#include "support/checks.h"
#include "transforms/attribution/classifier.h"

namespace lamina::test {
namespace {

using attribution::Checkpoint;
using attribution::Projection;

TEST(Projection, OfABatchIsThatOfEachStoredGradient) {
  manual_seed(0);
  const Classifier c = random_classifier();
  const Texts texts = random_texts(37);
  for (const int64_t dims : {1, 100, 4096}) {
    const Projection projection(c, {.length = dims, .width = 32});
    Tensors rows;
    for (const Texts& text : tree_unstack(texts)) rows.push_back(projection(grad(text_loss)(c, text)));
    EXPECT_EQ(rows[0].shape(), Shape{dims});
    EXPECT_TRUE(matches(project_gradients(text_loss, c, texts, projection, {.batch_size = 16}), stack(rows)));
  }
}

TEST(Projection, DependsOnItsSeedAlone) {
  const Classifier c = random_classifier();
  const Tensor first = Projection(c, {.length = 8, .seed = 1})(c);
  manual_seed(5);
  EXPECT_TRUE(matches(Projection(random_classifier(kFloat32), {.length = 8, .seed = 1})(c), first));
  EXPECT_FALSE(matches(Projection(c, {.length = 8, .seed = 2})(c), first));
}

TEST(Projection, KeepsLengthsWithinTheStatedErrorAtRankOne) {
  manual_seed(0);
  for (const Tensor& x : {outer(randn({64}), randn({90})), ones({1009}), ones({2, 700}), ones({})}) {
    Tensors ratios;
    for (uint64_t seed = 0; seed < 100; ++seed)
      ratios.push_back(sum(square(Projection(x, {.length = 1000, .seed = seed, .width = 200})(x))) / sum(square(x)));
    const double stated = std::sqrt(4.0 / 200 + 4.0 / 1000);
    EXPECT_NEAR(mean(stack(ratios)).item<double>(), 1, 0.3 * stated);
    EXPECT_LT(sqrt(mean(square(stack(ratios) - 1))).item<double>(), 1.25 * stated);
  }
}

TEST(Projection, KeepsInnerProducts) {
  manual_seed(0);
  const Classifier c = random_classifier();
  const Texts texts = random_texts(20);
  const Tensor exact = stored_gradients(c, texts);
  const Tensor projected = project_gradients(text_loss, c, texts, Projection(c));
  const Tensor norms = linalg::vector_norm(exact, 2, 1);
  EXPECT_LT(amax(abs(gram(projected, projected) - gram(exact, exact)) / outer(norms, norms)).item<double>(), 0.15);
}

TEST(Attribution, StoresNoGradients) {
  const auto loss = [](const Tensor& w, const Tensor& x) { return sum(tanh(linear(x, w))); };
  const Tensor w = randn({1024, 1024}) / 32;
  const Tensor data = randn({64, 1024});
  const Projection projection(w);
  const std::vector checkpoints = {Checkpoint{w}};
  constexpr size_t kAllGradients = 256 << 20;
  EXPECT_LT(peak_bytes_of([&] { project_gradients(loss, w, data, projection); }), kAllGradients / 16);
  EXPECT_LT(peak_bytes_of([&] { tracin(loss, checkpoints, data, data); }), kAllGradients / 16);
  EXPECT_LT(peak_bytes_of([&] { self_influence(loss, checkpoints, data); }), kAllGradients / 16);
}

TEST(TracIn, MatchesStoredGradients) {
  manual_seed(0);
  const std::vector<Checkpoint<Classifier>> checkpoints = {{random_classifier(), 0.5}, {random_classifier(), 0.1}};
  const Texts train = random_texts(21);
  const Texts queries = random_texts(11);
  Tensor expected = zeros({}, kFloat64);
  Tensor own = expected;
  for (const auto& [c, rate] : checkpoints) {
    expected += rate * gram(stored_gradients(c, queries), stored_gradients(c, train));
    own += rate * sum(square(stored_gradients(c, train)), 1);
  }
  for (const int64_t batch_size : {1, 8, 100}) {
    EXPECT_TRUE(matches(tracin(text_loss, checkpoints, train, queries, {batch_size}), expected));
    EXPECT_TRUE(matches(self_influence(text_loss, checkpoints, train, {batch_size}), own));
  }
  const std::array<int64_t, 4> cuts = {0, 10, 10, 21};
  const attribution::Shards shards{3, [&](int64_t i) {
                                     const Slice part(cuts[i], cuts[i + 1]);
                                     return std::tuple(train.tokens[part], train.label[part]);
                                   }};
  const auto spread = [](const Classifier& c, const Tensor& tokens, const Tensor& label) {
    return text_loss(c, {tokens, label});
  };
  EXPECT_TRUE(matches(tracin(spread, checkpoints, shards, std::pair(queries.tokens, queries.label)), expected));
}

TEST(Attribution, RefusesCheckpointsThatDifferInAPlainField) {
  using Params = std::pair<Tensor, int>;
  const auto loss = [](const Params& p, const Tensor& x) { return p.second * dot(p.first, x); };
  const std::vector<attribution::Checkpoint<Params>> checkpoints = {{{ones({2}), 1}}, {{ones({2}), 2}}};
  EXPECT_ERROR(attribution::self_influence(loss, checkpoints, ones({2, 2})), "a field that is not a tensor");
}

TEST(Attribution, RefusesBadInput) {
  const Classifier c = random_classifier();
  const Texts texts = random_texts(3);
  std::vector<Checkpoint<Classifier>> checkpoints;
  EXPECT_ERROR(tracin(text_loss, checkpoints, texts, texts), "attribution::tracin: there are no checkpoints");
  checkpoints.push_back({c});
  EXPECT_ERROR(tracin(text_loss, checkpoints, texts, random_texts(0)), "the queries hold no examples");
  EXPECT_ERROR(tracin(text_loss, checkpoints, texts, texts, {.batch_size = 0}), "at least 1 example");
  EXPECT_ERROR(tracin(scores_of, checkpoints, texts, texts), "attribution::tracin: the loss must be one floating");
  EXPECT_ERROR(self_influence(text_loss, checkpoints, Texts{texts.tokens, zeros({4})}), "along dim 0");
  EXPECT_ERROR(Projection(c, {.length = 0}), "length must be");
  EXPECT_ERROR(Projection(c)(tree_stack({c, c})), "(table) has shape [2, 50, 40]");
}

}  // namespace
}  // namespace lamina::test
