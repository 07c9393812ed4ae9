// Plans a quadrotor's flight around a pillar by direct collocation, and then flies the plan to check it.
#include <lamina/lamina.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

#include "optimize.h"

using namespace lamina;

namespace {

// A knot holds the position, the velocity, the roll, pitch and yaw, the rates of turning, and then four thrusts.
constexpr int64_t kKnots = 41;
constexpr int64_t kStates = 12;
constexpr int64_t kKnotSize = kStates + 4;
constexpr double kSecondsApart = 0.1;
constexpr double kGravity = 9.81;
constexpr double kPillarX = 2;
constexpr double kPillarY = -0.1;
constexpr double kPillarRadius = 0.7;

/// For a mass of 1 kg.
Tensor rates(const Tensor& knot) {
  const Tensor angles = knot[Slice(6, 9)];
  const Tensor spin = knot[Slice(9, 12)];
  const Tensor thrusts = knot[Slice(kStates, kKnotSize)];
  const Tensor s = sin(angles);
  const Tensor c = cos(angles);
  const Tensor up = stack({c[0] * s[1] * c[2] + s[0] * s[2], c[0] * s[1] * s[2] - s[0] * c[2], c[0] * c[1]});
  const Tensor yawing = (spin[1] * s[0] + spin[2] * c[0]) / c[1];
  const Tensor turning = stack({spin[0] + yawing * s[1], spin[1] * c[0] - spin[2] * s[0], yawing});
  const Tensor levers = tensor({{0, 0.17, 0, -0.17}, {-0.17, 0, 0.17, 0}, {0.016, -0.016, 0.016, -0.016}});
  const Tensor inertia = tensor({0.007, 0.007, 0.012});
  return cat({knot[Slice(3, 6)], up * sum(thrusts) - tensor({0, 0, kGravity}), turning,
              (matmul(levers, thrusts) - linalg::cross(spin, inertia * spin)) / inertia});
}

/// Hermite and Simpson's rule, with thrusts that change linearly between the knots.
Tensor defect(const Tensor& from, const Tensor& to) {
  const Tensor first = rates(from);
  const Tensor last = rates(to);
  const Tensor middle = (from + to) / 2 + pad(kSecondsApart / 8 * (first - last), {0, 4});
  return (to - from)[Slice(0, kStates)] - kSecondsApart / 6 * (first + 4 * rates(middle) + last);
}

Tensor clearance(const Tensor& knot) {
  return square(knot[0] - kPillarX) + square(knot[1] - kPillarY) - kPillarRadius * kPillarRadius;
}

Tensor as_knots(const Tensor& x) { return reshape(x, {kKnots, kKnotSize}); }

Problem flight(const Tensor& straight) {
  const auto effort = [](const Tensor& x) {
    const Tensor knots = as_knots(x);
    return sum(square(knots[{Slice(), Slice(kStates, kKnotSize)}] - kGravity / 4)) +
           0.1 * sum(square(knots[{Slice(), Slice(6, kStates)}]));
  };
  const auto constraints = [](const Tensor& x) {
    const Tensor knots = as_knots(x);
    return cat({flatten(vmap(defect)(knots[Slice(0, -1)], knots[Slice(1, kKnots)])), vmap(clearance)(knots)});
  };
  const Tensor is_thrust = arange(kKnotSize) >= kStates;
  const Tensor is_fixed = unsqueeze(eq(remainder(arange(kKnots), kKnots - 1), 0), 1);
  const auto bound = [&](double thrust, double state) {
    return flatten(where(is_fixed, straight, where(is_thrust, thrust, state)));
  };
  const Tensor none = zeros({(kKnots - 1) * kStates + kKnots});
  return {effort,
          constraints,
          {bound(0, -INFINITY), bound(5, INFINITY)},
          {none, index_put(none, {Slice(-kKnots, {})}, INFINITY)}};
}

/// Where the planned thrusts really lead, by small steps of the midpoint rule.
Tensor fly(const Tensor& plan) {
  constexpr int kSteps = 50;
  constexpr double kStep = kSecondsApart / kSteps;
  Tensor knot = plan[0];
  for (int64_t k = 0; k + 1 < kKnots; ++k) {
    const Tensor ramp = (plan[k + 1] - plan[k])[Slice(kStates, kKnotSize)] / kSecondsApart;
    for (int step = 0; step < kSteps; ++step)
      knot += kStep * cat({rates(knot + kStep / 2 * cat({rates(knot), ramp})), ramp});
  }
  return knot[Slice(0, 3)];
}

void plot(const Tensor& plan) {
  constexpr int kRows = 17;
  constexpr int kColumns = 65;
  std::vector<std::string> rows(kRows, std::string(kColumns, ' '));
  const auto mark = [&](double x, double y, char sign) {
    rows[std::clamp<int64_t>(std::lround(8 - 8 * y), 0, kRows - 1)]
        [std::clamp<int64_t>(std::lround(16 * x), 0, kColumns - 1)] = sign;
  };
  for (int i = 0; i < 100; ++i)
    mark(kPillarX + kPillarRadius * std::cos(i), kPillarY + kPillarRadius * std::sin(i), '.');
  for (const Tensor& knot : unbind(plan)) mark(knot[0].item<double>(), knot[1].item<double>(), 'o');
  std::cout << "From above, 4 m by 2 m: the knots (o) and the pillar (.)\n";
  for (const std::string& row : rows) std::cout << '|' << row << "|\n";
}

}  // namespace

int main() {
  set_default_dtype(kFloat64);
  const Tensor goal = tensor({4.0, 0, 1});
  const Tensor hovering = pad(full({4}, kGravity / 4), {kStates, 0});
  const Tensor straight = hovering + outer(linspace(0, 1, kKnots), pad(goal, {0, kKnotSize - 3}));
  const std::optional<Tensor> answer = optimize(flight(straight), flatten(straight));
  if (!answer) return std::cerr << "Ipopt found no plan.\n", 1;
  const Tensor plan = as_knots(*answer);
  plot(plan);
  const auto miss = linalg::vector_norm(fly(plan) - goal).item<double>();
  std::cout << "Flown without feedback, it ends " << 1000 * miss << " mm from the goal.\n";
  return miss < 0.01 && amin(vmap(clearance)(plan)).item<double>() > -1e-6 ? 0 : 1;
}
