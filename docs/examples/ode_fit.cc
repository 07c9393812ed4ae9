// Fits the four rates of a predator-prey model to observed trajectories, by differentiating through an adaptive solver.
// Each trajectory takes its own steps, and all of them are one jitted function.
#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

constexpr int64_t kObservations = 20;
constexpr double kInterval = 0.5;

/// Lotka and Volterra's equations.
Tensor rates(const Tensor& x, const Tensor& p) { return x * stack({p[0] - p[1] * x[1], p[2] * x[0] - p[3]}); }

struct Progress {
  Tensor time, step, x;
  LAMINA_FIELDS(time, step, x);
};

/// One attempt at a step, by Bogacki and Shampine's pair of methods.
Progress attempt(const Progress& from, const Tensor& p) {
  constexpr double kTolerance = 1e-8;
  const Tensor h = minimum(from.step, kInterval - from.time);
  const Tensor k1 = rates(from.x, p);
  const Tensor k2 = rates(from.x + h / 2 * k1, p);
  const Tensor k3 = rates(from.x + 0.75 * h * k2, p);
  const Tensor x = from.x + h * (2 * k1 + 3 * k2 + 4 * k3) / 9;
  const Tensor estimate = h * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * rates(x, p)) / 72;
  // The choice of steps is no part of the answer, so it is not differentiated.
  const Tensor error = detach(amax(abs(estimate) / (kTolerance * (1 + abs(x)))));
  const Tensor is_good = error <= 1;
  return {where(is_good, from.time + h, from.time), h * clamp(0.9 * pow(error, -1.0 / 3), 0.2, 5.0),
          where(is_good, x, from.x)};
}

/// The populations at each time of observation.
Tensor simulate(const Tensor& p, const Tensor& start) {
  const auto next_observation = [&](const Tensor& x, const Tensor& /*unused*/) {
    const auto is_early = [](const Progress& now) { return now.time < kInterval * (1 - 1e-12); };
    const auto step = [&](const Progress& now) { return attempt(now, p); };
    const Tensor later = while_loop(is_early, step, Progress{tensor(0.0), tensor(0.01), x}).x;
    return std::pair(later, later);
  };
  return scan(next_observation, start, zeros({kObservations})).second;
}

int main() {
  manual_seed(0);
  const Tensor truth = tensor({1.1, 0.4, 0.1, 0.4});
  const Tensor starts = 2 + 3 * rand({32, 2}, kFloat64);
  const auto simulate_all = vmap(simulate, {.in_dims = {kUnmapped, 0}});
  const Tensor exact = jit(simulate_all, truth, starts)(truth, starts);
  const Tensor observed = exact * exp(0.05 * randn(exact.shape(), kFloat64));

  // A damped Gauss-Newton step on the logarithms of the rates, which keeps them positive.
  const auto improved = [&](const Tensor& log_rates) {
    const auto misfit = [&](const Tensor& q) { return flatten(log(simulate_all(exp(q), starts) / observed)); };
    const Tensor jacobian = jacfwd(misfit)(log_rates);
    const Tensor normal = matmul(transpose(jacobian, 0, 1), jacobian);
    return log_rates - clamp(linalg::solve(normal, matmul(misfit(log_rates), jacobian)), -0.2, 0.2);
  };
  Tensor log_rates = log(tensor({0.8, 0.5, 0.15, 0.3}));
  const auto step = jit(improved, log_rates);
  for (int iteration = 0; iteration < 12; ++iteration) log_rates = step(log_rates);

  std::cout << "true rates:   " << truth << "\nfitted rates: " << exp(log_rates) << '\n';
  return allclose(exp(log_rates), truth, {.rtol = 0.02}) ? 0 : 1;
}
