// Swings a pole up on a cart, by iLQR. One whole iteration is a jitted function: it linearises the dynamics along the
// trajectory, solves the Riccati equations backwards, and tries several step lengths at once. It is called on plain
// arrays, as a controller would call it.
#include <lamina/lamina.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numbers>
#include <string>
#include <vector>

using namespace lamina;

constexpr int64_t kSteps = 100;
constexpr double kStepSeconds = 0.025;

/// The state is the cart's position, the pole's angle from hanging, and the rates of both.
Tensor rates(const Tensor& x, const Tensor& force) {
  constexpr double kCartMass = 1;
  constexpr double kPoleMass = 0.2;
  constexpr double kLength = 0.5;
  constexpr double kGravity = 9.81;
  const Tensor s = sin(x[1]);
  const Tensor c = cos(x[1]);
  const Tensor push =
      (force + kPoleMass * s * (kLength * square(x[3]) + kGravity * c)) / (kCartMass + kPoleMass * s * s);
  return stack({x[2], x[3], push, -(push * c + kGravity * s) / kLength});
}

Tensor advance(const Tensor& x, const Tensor& force) {
  return x + kStepSeconds * rates(x + kStepSeconds / 2 * rates(x, force), force);
}

Tensor upright() { return tensor({0.0, std::numbers::pi, 0.0, 0.0}); }
Tensor running_cost(const Tensor& x, const Tensor& force) {
  return kStepSeconds * (square(x[0]) + 0.1 * square(force));
}
Tensor final_cost(const Tensor& x) { return 500 * sum(square(x - upright())); }

/// What to do at each step: the force, a correction to it, and the feedback on leaving the state.
struct Policy {
  Tensor states, forces, corrections, gains;
  LAMINA_FIELDS(states, forces, corrections, gains);
};

struct Trajectory {
  Tensor states, forces, last, cost;
  LAMINA_FIELDS(states, forces, last, cost);
};

Trajectory follow(const Policy& policy, const Tensor& step_length) {
  const auto step = [&](const Tensor& x, const Policy& now) {
    const Tensor force = now.forces + step_length * now.corrections + dot(now.gains, x - now.states);
    return std::pair(advance(x, force), std::pair(x, force));
  };
  const auto [last, path] = scan(step, zeros({4}, kFloat64), policy);
  return {path.first, path.second, last, sum(vmap(running_cost)(path.first, path.second)) + final_cost(last)};
}

Policy improve(const Trajectory& old) {
  using Quadratic = std::pair<Tensor, Tensor>;  // The gradient and the Hessian of the cost to go.
  const auto step = [](const Quadratic& later, const std::pair<Tensor, Tensor>& now) {
    const Tensor z = cat({now.first, unsqueeze(now.second, 0)});
    const auto cost = [](const Tensor& v) { return running_cost(v[Slice(0, 4)], v[4]); };
    const Tensor jacobian = jacfwd([](const Tensor& v) { return advance(v[Slice(0, 4)], v[4]); })(z);
    const Tensor q = grad(cost)(z) + matmul(later.first, jacobian);
    const Tensor h = hessian(cost)(z) + einsum("ia,ij,jb->ab", {jacobian, later.second, jacobian});
    const Tensor coupling = h[{4, Slice(0, 4)}];
    const Tensor correction = -q[4] / h[{4, 4}];
    const Tensor gains = -coupling / h[{4, 4}];
    return std::pair(
        Quadratic(q[Slice(0, 4)] + coupling * correction, h[{Slice(0, 4), Slice(0, 4)}] + outer(coupling, gains)),
        std::pair(correction, gains));
  };
  const Quadratic at_end(grad(final_cost)(old.last), hessian(final_cost)(old.last));
  const auto [corrections, gains] = scan(step, at_end, std::pair(old.states, old.forces), {.reverse = true}).second;
  return {old.states, old.forces, corrections, gains};
}

Trajectory iterate(const Tensor& forces) {
  const Tensor none = zeros({kSteps, 4}, kFloat64);
  const Policy policy = improve(follow({none, forces, zeros_like(forces), none}, tensor(0.0)));
  const Tensor step_lengths = tensor({1.0, 0.5, 0.25, 0.1, 0.03, 0.01, 0.001, 0.0});
  const Trajectory tried = vmap(follow, {.in_dims = {kUnmapped, 0}})(policy, step_lengths);
  const Tensor best = argmin(where(isnan(tried.cost), INFINITY, tried.cost));
  return tree_map([&](const Tensor& each) { return each[best]; }, tried);
}

void plot(const std::vector<double>& states) {
  constexpr int kRows = 13;
  std::vector<std::string> rows(kRows, std::string(kSteps, ' '));
  for (int64_t step = 0; step < kSteps; ++step) {
    const auto mark = [&](double height, char sign) {
      rows[std::lround((1 - std::clamp(height, -1.0, 1.0)) / 2 * (kRows - 1))][step] = sign;
    };
    mark(states[4 * step], '.');
    mark(-std::cos(states[4 * step + 1]), 'o');
  }
  std::cout << "Over " << kSteps * kStepSeconds
            << " s, from -1 to 1: the pole's height (o) and the cart's position in metres (.)\n";
  for (const std::string& row : rows) std::cout << '|' << row << "|\n";
}

int main() {
  RealTimeFunction iteration(jit(iterate, zeros({kSteps}, kFloat64)));
  std::vector<double> forces(kSteps, 0.1);
  std::vector<double> next_forces(kSteps);
  std::vector<double> states(4 * kSteps);
  std::array<double, 4> last{};
  double cost = 0;
  std::vector<double> microseconds(200);
  for (double& latency : microseconds) {
    const auto start = std::chrono::steady_clock::now();
    const CallStatus status = iteration(forces, states, next_forces, last, cost);
    latency = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
    if (!status.ok()) return std::cerr << status.message() << '\n', 1;
    forces.swap(next_forces);
  }
  plot(states);
  std::ranges::sort(microseconds);
  std::cout << "Cost " << cost << ". An iteration takes " << microseconds[microseconds.size() / 2]
            << " us, and at worst " << microseconds.back() << ".\n";

  // Eager code, with no feedback, must end upright too.
  Tensor x = zeros({4}, kFloat64);
  for (const double force : forces) x = advance(x, tensor(force));
  return allclose(x, upright(), {.atol = 0.02}) ? 0 : 1;
}
