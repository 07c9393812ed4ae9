// Model-agnostic meta-learning (Finn, Abbeel and Levine, 2017): find weights from which one step of gradient descent on
// ten points fits any sinusoid. That is a `grad` through a `vmap` over tasks, each of which takes a `grad` of its own.
#include <lamina/lamina.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace lamina;

constexpr int64_t kWidth = 40;
constexpr int64_t kShots = 10;
constexpr double kInnerRate = 0.01;

struct Mlp {
  Tensor w1, b1, w2, b2, w3;
  LAMINA_FIELDS(w1, b1, w2, b2, w3);
};

Mlp random_mlp() {
  return {randn({kWidth}, kFloat64), randn({kWidth}, kFloat64), xavier_normal({kWidth, kWidth}, {.dtype = kFloat64}),
          zeros({kWidth}, kFloat64), randn({kWidth}, kFloat64) / kWidth};
}

/// The network's value at each of the points `x`.
Tensor predict(const Mlp& p, const Tensor& x) {
  return matmul(tanh(linear(tanh(outer(x, p.w1) + p.b1), p.w2, p.b2)), p.w3);
}

/// `p` + `rate` * `direction`.
Mlp moved(const Mlp& p, double rate, const Mlp& direction) {
  return tree_map([&](const Tensor& w, const Tensor& d) { return w + rate * d; }, p, direction);
}

/// A sinusoid, with some points to learn it from and others to be tested on.
struct Task {
  Tensor amplitude, phase, support, query;
  LAMINA_FIELDS(amplitude, phase, support, query);
};

Task random_tasks(int64_t count) {
  const auto uniform = [](double low, double high, const Shape& shape) {
    return low + (high - low) * rand(shape, kFloat64);
  };
  return {uniform(0.1, 5, {count}), uniform(0, std::numbers::pi, {count}), uniform(-5, 5, {count, kShots}),
          uniform(-5, 5, {count, kShots})};
}

Tensor error_at(const Mlp& p, const Task& task, const Tensor& x) {
  return mse_loss(predict(p, x), task.amplitude * sin(x + task.phase));
}

/// The mean error over `tasks`, each after its own step of size `rate`.
Tensor adapted_error(const Mlp& p, const Task& tasks, double rate) {
  const auto one_task = [&](const Task& task) {
    return error_at(moved(p, -rate, grad(error_at)(p, task, task.support)), task, task.query);
  };
  return mean(vmap(one_task)(tasks));
}

Mlp meta_train(const Mlp& start) {
  auto state = adam_init(start);
  for (int i = 0; i < 1000; ++i) {
    const Mlp gradient = grad(adapted_error)(state.params, random_tasks(10), kInnerRate);
    state = adam_step(state, gradient, {.learning_rate = 0.005});
  }
  return state.params;
}

int main() {
  manual_seed(0);
  const Mlp start = random_mlp();
  const Mlp learned = meta_train(start);

  const Task tasks = random_tasks(200);
  const auto test_error = [&](const Mlp& p, double rate) { return adapted_error(p, tasks, rate).item<double>(); };
  const double before = test_error(learned, 0);
  const double after = test_error(learned, kInnerRate);

  // The gradient holds second derivatives. A finite difference checks them too.
  constexpr double kNudge = 1e-6;
  const Mlp direction = random_mlp();
  const Mlp gradient = grad(adapted_error)(learned, tasks, kInnerRate);
  const auto slope = dot(ravel(gradient).first, ravel(direction).first).item<double>();
  const double rise = test_error(moved(learned, kNudge, direction), kInnerRate) -
                      test_error(moved(learned, -kNudge, direction), kInnerRate);
  const double difference = std::abs(slope - rise / (2 * kNudge));

  std::cout << "Mean squared error on new sinusoids: " << before << ", and after one step " << after << '\n'
            << "From random weights instead: " << test_error(start, 0) << ", and " << test_error(start, kInnerRate)
            << "\nSlope along a random direction: " << slope << ", within " << difference
            << " of a finite difference\n";
  return after < before / 2 && difference < 1e-6 ? 0 : 1;
}
