// A deep ensemble. Initialisation, training and prediction are written for one network, and `vmap` runs them for many.
// The members agree where they have seen data and disagree elsewhere, so their spread measures uncertainty.
#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

constexpr int64_t kMembers = 16;
constexpr int64_t kWidth = 24;
constexpr int kSteps = 400;

struct Mlp {
  Tensor w1, b1, w2;
  LAMINA_FIELDS(w1, b1, w2);
};

Mlp random_mlp(const Tensor& key) {
  const Tensor keys = split_key(key, 3);
  return {2 * randn(keys[0], {kWidth}, kFloat64), 2 * randn(keys[1], {kWidth}, kFloat64),
          randn(keys[2], {kWidth}, kFloat64) / kWidth};
}

/// The network's value at each of the points `x`.
Tensor predict(const Mlp& p, const Tensor& x) { return matmul(tanh(outer(x, p.w1) + p.b1), p.w2); }

Tensor truth(const Tensor& x) { return sin(3 * x); }

Tensor loss(const Mlp& p, const Tensor& x) { return mse_loss(predict(p, x), truth(x)); }

Mlp train(const Tensor& key, const Tensor& x) {
  auto state = adam_init(random_mlp(key));
  for (int step = 0; step < kSteps; ++step) {
    state = adam_step(state, grad(loss)(state.params, x), {.learning_rate = 0.02});
  }
  return state.params;
}

int main() {
  manual_seed(0);
  const Tensor seen = linspace(-1, 1, 32, kFloat64);
  const Tensor unseen = linspace(2, 3, 32, kFloat64);
  const Tensor keys = split_key(random_key(0), kMembers);

  const Mlp ensemble = vmap(train, {.in_dims = {0, kUnmapped}})(keys, seen);  // ensemble.w1 is [kMembers, kWidth].
  const auto predict_all = vmap(predict, {.in_dims = {0, kUnmapped}});
  const Tensor near = predict_all(ensemble, seen);
  const Tensor far = predict_all(ensemble, unseen);

  const auto fit_error = amax(abs(mean(near, 0) - truth(seen))).item<double>();
  const auto near_spread = mean(stddev(near, 0)).item<double>();
  const auto far_spread = mean(stddev(far, 0)).item<double>();
  const auto difference = amax(abs(far[-1] - predict(train(keys[-1], seen), unseen))).item<double>();

  std::cout << "Largest error of the mean of " << kMembers << " members: " << fit_error << '\n'
            << "Their spread: " << near_spread << " on the data, " << far_spread << " away from it\n"
            << "Largest difference between the last member and the same network trained alone: " << difference << '\n';
  return fit_error < 0.05 && far_spread > 10 * near_spread && difference < 1e-9 ? 0 : 1;
}
