// Influence scores: how the test loss of a logistic regression would change without each training example. They are
// compared with training again once for each example.
#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

constexpr int64_t kExamples = 200;
constexpr int64_t kFeatures = 5;
constexpr double kWeightDecay = 1;

struct Data {
  Tensor x, label;
  LAMINA_FIELDS(x, label);
};

Data random_data(const Tensor& true_weights) {
  const Tensor x = randn({kExamples, kFeatures}, kFloat64);
  return {x, bernoulli(sigmoid(matmul(x, true_weights)))};
}

Tensor model(const Tensor& w, const Data& example) { return dot(w, example.x); }

Tensor loss_of_logit(const Tensor& logit, const Data& example) {
  return binary_cross_entropy_with_logits(logit, example.label);
}

Tensor loss(const Tensor& w, const Data& example) { return loss_of_logit(model(w, example), example); }

Tensor losses(const Tensor& w, const Data& data) { return vmap(loss, {.in_dims = {kUnmapped, 0}})(w, data); }

/// What training minimises. `counts` says how often each example counts.
Tensor objective(const Tensor& w, const Data& data, const Tensor& counts) {
  return dot(counts, losses(w, data)) + kWeightDecay / 2 * dot(w, w);
}

Tensor fit(const Data& data, const Tensor& counts) {
  return newton([&](const Tensor& w) { return grad(objective)(w, data, counts); }, zeros({kFeatures}, kFloat64));
}

int main() {
  manual_seed(0);
  const Tensor true_weights = randn({kFeatures}, kFloat64);
  const Data train = random_data(true_weights);
  const Data test = random_data(true_weights);
  const auto test_loss = [&](const Tensor& w) { return mean(losses(w, test)); };
  const Tensor once_each = ones({kExamples}, kFloat64);
  const Tensor w = fit(train, once_each);

  const attribution::InfluenceOptions options{
      .damping = kWeightDecay / kExamples, .rtol = 1e-12, .query_batch_size = 200};
  const Tensor scores = mean(attribution::influence(model, loss_of_logit, w, train, test, options), 0);

  // A score is the slope of the test loss as its example counts less, which `newton` can differentiate by.
  const auto retrained_loss = [&](const Tensor& counts) { return test_loss(fit(train, counts)); };
  const auto slope_error = amax(abs(scores + grad(retrained_loss)(once_each))).item<double>();
  const Tensor changes = vmap(retrained_loss)(1 - eye(kExamples, kFloat64)) - test_loss(w);
  const auto agreement = cosine_similarity(scores, changes, 0).item<double>();

  std::cout << "Most harmful example: " << argmin(scores).item<int>() << ", whose removal is predicted to change the "
            << "test loss by " << amin(scores).item<double>() << '\n'
            << "Cosine between the scores and the changes from training " << kExamples << " times: " << agreement
            << "\nLargest difference from the derivative through training: " << slope_error << '\n';
  return agreement > 0.99 && slope_error < 1e-10 ? 0 : 1;
}
