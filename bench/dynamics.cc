// Rollouts, their derivatives and other work on small states, as in peers/dynamics.py.
#include <array>
#include <cmath>

#include "cases.h"
#include "harness.h"
#include "quadrotor.h"

namespace bench {
namespace {

using namespace lamina;

template <class Rates>
Tensor rk4(const Rates& rates, const Tensor& x, double h) {
  const Tensor k1 = rates(x);
  const Tensor k2 = rates(x + h / 2 * k1);
  const Tensor k3 = rates(x + h / 2 * k2);
  const Tensor k4 = rates(x + h * k3);
  return x + h / 6 * (k1 + 2 * (k2 + k3) + k4);
}

/// One step of a quadrotor, from its 13 states followed by its 4 thrusts.
Tensor quadrotor(const Tensor& z) {
  const std::vector<Tensor> u = unbind(z[Slice(13, 17)]);
  return rk4([&](const Tensor& state) { return quadrotor_rates(state, u); }, z[Slice(0, 13)], 0.02);
}

/// Under `jit` it works on the caller's memory, as CasADi's C does.
void quadrotor_jacobian(benchmark::State& state, Mode mode) {
  const Tensor z = Stream().uniform({17}, 1, kFloat64);
  if (mode != Mode::kJit) return measure_call(state, mode, jacfwd(quadrotor), z);
  const auto start = std::chrono::steady_clock::now();
  RealTimeFunction jacobian(jit(jacfwd(quadrotor), z));
  state.counters["first_call_ms"] = milliseconds_since(start);
  const std::vector<double> in = z.to_vector<double>();
  std::vector<double> out(13 * 17);
  describe_result(state, [&] { return jacobian(in, out).ok() ? tensor(out) : Tensor(); });
  while (state.KeepRunning()) benchmark::DoNotOptimize(jacobian(in, out));
}

Tensor lorenz(const Tensor& s, const Tensor& p) {
  const Tensor x = s[0];
  const Tensor y = s[1];
  const Tensor z = s[2];
  return stack({p[0] * (y - x), x * (p[1] - z) - y, x * y - p[2] * z});
}

/// The mean square of 2,000 states.
Tensor rollout(const Tensor& start, const Tensor& p) {
  const auto step = [&](const Tensor& x, const Tensor& /*unused*/) {
    const Tensor after = rk4([&](const Tensor& s) { return lorenz(s, p); }, x, 0.002);
    return std::pair(after, sum(square(after)));
  };
  return mean(scan(step, start, zeros({2000})).second);
}

/// The state at time 4, by Bogacki and Shampine's steps, whose length follows their error.
Tensor adaptive(const Tensor& start, const Tensor& p) {
  using State = std::array<Tensor, 4>;
  const auto step = [&](const State& s) {
    const auto& [t, wanted, x0, k1] = s;
    const Tensor h = minimum(wanted, 4 - t);
    const Tensor k2 = lorenz(x0 + 0.5 * h * k1, p);
    const Tensor k3 = lorenz(x0 + 0.75 * h * k2, p);
    const Tensor x = x0 + h * (2.0 / 9 * k1 + 1.0 / 3 * k2 + 4.0 / 9 * k3);
    const Tensor k4 = lorenz(x, p);
    const Tensor estimate = h * (-5.0 / 72 * k1 + 1.0 / 12 * k2 + 1.0 / 9 * k3 - 0.125 * k4);
    const Tensor error = detach(sqrt(mean(square(estimate / (1e-6 * (1 + abs(x)))))));
    const Tensor ok = error <= 1;
    return State{where(ok, t + h, t), h * clamp(0.9 * pow(error, -1.0 / 3), 0.2, 5.0), where(ok, x, x0),
                 where(ok, k4, k1)};
  };
  const State first{tensor(0.0), tensor(0.01), start, lorenz(start, p)};
  return while_loop([](const State& s) { return s[0] < 4 - 1e-12; }, step, first)[2];
}

/// Eight chains of Hamiltonian Monte Carlo on a logistic regression.
void leapfrog(benchmark::State& state, Mode mode) {
  Stream stream;
  const Tensor features = stream.uniform({1000, 25}, 1, kFloat64);
  const Tensor labels = stream.integers({1000}, 2).to(kFloat64);
  const Tensor positions = stream.uniform({8, 25}, 0.1, kFloat64);
  const Tensor momenta = stream.uniform({8, 25}, 1, kFloat64);
  const auto potential = [&](const Tensor& w) {
    const Tensor z = matmul(features, w);
    return sum(softplus(z) - labels * z) + 0.5 * dot(w, w);
  };
  const auto trajectory = [&](Tensor q, Tensor m) {
    for (int i = 0; i < 32; ++i) {
      m -= 0.01 * grad(potential)(q);
      q += 0.01 * m;
    }
    return std::pair(q, m);
  };
  measure_call(state, mode, vmap(trajectory), positions, momenta);
}

void laplacian_of_network(benchmark::State& state, Mode mode) {
  Stream stream;
  std::vector<Tensor> w;
  for (const Shape& shape : {Shape{128, 30}, Shape{128, 128}, Shape{128, 128}, Shape{1, 128}}) {
    w.push_back(stream.uniform(shape, std::sqrt(3.0 / static_cast<double>(shape[1])), kFloat64));
  }
  const auto net = [&](const Tensor& x) {
    return linear(tanh(linear(tanh(linear(tanh(linear(x, w[0])), w[1])), w[2])), w[3])[0];
  };
  measure_call(state, mode, vmap(laplacian(net)), stream.uniform({256, 30}, 1, kFloat64));
}

template <class F, class... Args>
void add_call(const std::string& name, Mode mode, const F& f, const Args&... args) {
  add_case(name + suffix_of(mode), [=](benchmark::State& state) { measure_call(state, mode, f, args...); });
}

}  // namespace

void add_dynamics_cases() {
  const auto draw = [](const Shape& shape) { return Stream().uniform(shape, 1, kFloat64); };
  const Tensor p = tensor({10.0, 10.0, 8.0 / 3});
  const Tensor one = 2 + draw({3});
  const Tensor many = 2 + draw({256, 3});
  const VmapOptions over_starts{.in_dims = {0, kUnmapped}};
  for (const Mode mode : kModes) {
    add_case("jacobian/quadrotor" + suffix_of(mode), [=](benchmark::State& state) { quadrotor_jacobian(state, mode); });
    add_call("jacobian/quadrotor_4096", mode, vmap(jacfwd(quadrotor)), draw({4096, 17}));
    add_call("rollout/lorenz", mode, &rollout, one, p);
    add_call("rollout_grad/lorenz", mode, grad<0, 1>(rollout), one, p);
    add_call("rollout_grad/lorenz_256", mode, vmap(grad<0, 1>(rollout), over_starts), many, p);
    add_call("adaptive_jacobian/lorenz_256", mode, vmap(jacfwd<1>(adaptive), over_starts), many, p);
    add_case("leapfrog/logistic" + suffix_of(mode), [=](benchmark::State& state) { leapfrog(state, mode); });
    add_case("laplacian/mlp" + suffix_of(mode), [=](benchmark::State& state) { laplacian_of_network(state, mode); });
  }
}

}  // namespace bench
