// A physics-informed network for Poisson's equation, -Δu = f on the unit square with u = 0 on its edges. It learns from
// the equation alone: `hessian` gives Δu at a point, `vmap` at every point, and `grad` trains through both.
#include <lamina/lamina.h>

#include <iostream>
#include <numbers>

using namespace lamina;

constexpr double kPi = std::numbers::pi;
constexpr int64_t kWidth = 24;
constexpr int kSteps = 1000;

/// The solution, to compare with, and the f that it solves for.
Tensor exact(const Tensor& x) { return sin(kPi * x[0]) * sin(2 * kPi * x[1]); }
Tensor source(const Tensor& x) { return 5 * kPi * kPi * exact(x); }

struct Mlp {
  Tensor w1, b1, w2;
  LAMINA_FIELDS(w1, b1, w2);
};

/// The network at one point. The first factor is 0 on the edges, so the boundary condition always holds.
Tensor u(const Mlp& p, const Tensor& x) {
  return 16 * prod(x * (1 - x)) * dot(p.w2, tanh(linear(2 * x - 1, p.w1, p.b1)));
}

Tensor loss(const Mlp& p, const Tensor& points) {
  const auto residual = [&](const Tensor& x) { return trace(hessian<1>(u)(p, x)) + source(x); };
  return mean(square(vmap(residual)(points)));
}

Mlp solve(const Tensor& points) {
  auto state = adam_init(Mlp{randn({kWidth, 2}), randn({kWidth}), zeros({kWidth})});
  for (int i = 0; i < kSteps; ++i) {
    const double rate = 0.03 * (kSteps - i) / kSteps;
    state = adam_step(state, grad(loss)(state.params, points), {.learning_rate = rate});
  }
  return state.params;
}

int main() {
  manual_seed(0);
  const Mlp p = solve(rand({128, 2}));

  const Tensor new_points = rand({2000, 2});
  const auto error_at = [&](const Tensor& x) { return abs(u(p, x) - exact(x)); };
  const auto error = amax(vmap(error_at)(new_points)).item<double>();

  std::cout << "Root mean square of Δu + f at new points: " << sqrt(loss(p, new_points)).item<double>()
            << " (f reaches " << 5 * kPi * kPi << ")\n"
            << "Largest error in u: " << error << " (u reaches 1)\n";
  return error < 0.01 ? 0 : 1;
}
