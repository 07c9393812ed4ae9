// Samples the posterior of a linear regression by Hamiltonian Monte Carlo. The sampler is written for one chain, and
// `jit(vmap(...))` runs 32 of them, random numbers and all, in the lanes of vectors.
#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

constexpr int64_t kFeatures = 5;
constexpr int64_t kChains = 32;
constexpr int64_t kSamples = 2000;
constexpr int64_t kWarmUp = 200;

struct Regression {
  /// Minus the logarithm of the posterior, with a standard normal prior and unit noise.
  Tensor operator()(const Tensor& w) const { return (sum(square(matmul(features, w) - targets)) + dot(w, w)) / 2; }

  Tensor features, targets;
};

/// One proposal from `position`, or that again if it is rejected.
Tensor transition(const Regression& potential, const Tensor& position, const Tensor& key) {
  using Phase = std::pair<Tensor, Tensor>;
  const Tensor keys = split_key(key, 3);
  // A step of random length cannot fall in with an oscillation's period.
  const Tensor h = 0.02 + 0.04 * rand(keys[0], {}, kFloat64);
  const auto leapfrog = [&](const Phase& now, const Tensor& /*unused*/) {
    const Tensor halfway = now.first + h / 2 * now.second;
    const Tensor momentum = now.second - h * grad(potential)(halfway);
    return std::pair(Phase(halfway + h / 2 * momentum, momentum), std::tuple());
  };
  const auto energy = [&](const Phase& at) { return potential(at.first) + dot(at.second, at.second) / 2; };
  const Phase start(position, randn(keys[1], {kFeatures}, kFloat64));
  const Phase end = scan(leapfrog, start, zeros({8})).first;
  return where(log(rand(keys[2], {}, kFloat64)) < energy(start) - energy(end), end.first, position);
}

int main() {
  manual_seed(0);
  const Tensor features = randn({50, kFeatures}, kFloat64) + 0.5;
  const Regression potential{features, matmul(features, randn({kFeatures}, kFloat64)) + randn({50}, kFloat64)};
  const auto chain = [&](const Tensor& key) {
    const auto step = [&](const Tensor& position, const Tensor& own_key) {
      const Tensor next = transition(potential, position, own_key);
      return std::pair(next, next);
    };
    return scan(step, zeros({kFeatures}, kFloat64), split_key(key, kWarmUp + kSamples))
        .second[Slice(kWarmUp, kWarmUp + kSamples)];
  };
  const Tensor keys = split_key(random_key(1), kChains);
  const Tensor samples = flatten(jit(vmap(chain), keys)(keys), 0, 1);

  // This posterior is normal, so its moments are known.
  const Tensor covariance = linalg::inv(hessian(potential)(zeros({kFeatures}, kFloat64)));
  const Tensor centre = matmul(covariance, matmul(potential.targets, features));
  const Tensor spread = sqrt(diagonal(covariance));
  std::cout << "mean:   " << mean(samples, 0) << "\nexact:  " << centre << "\nspread: " << stddev(samples, 0)
            << "\nexact:  " << spread << '\n';
  return allclose(mean(samples, 0), centre, {.atol = 0.005}) && allclose(stddev(samples, 0), spread, {.rtol = 0.03})
             ? 0
             : 1;
}
