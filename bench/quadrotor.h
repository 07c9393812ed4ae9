#pragma once

#include <lamina/lamina.h>

namespace bench {

/// The rates of 13 states, under 4 thrusts.
inline lamina::Tensor quadrotor_rates(const lamina::Tensor& state, const std::vector<lamina::Tensor>& u) {
  using namespace lamina;
  constexpr double kJx = 0.007;
  constexpr double kJy = 0.008;
  constexpr double kJz = 0.012;
  const std::vector<Tensor> s = unbind(state);
  const auto [vx, vy, vz] = std::tie(s[3], s[4], s[5]);
  const auto [qw, qx, qy, qz] = std::tie(s[6], s[7], s[8], s[9]);
  const auto [wx, wy, wz] = std::tie(s[10], s[11], s[12]);
  const Tensor lift = (u[0] + u[1] + u[2] + u[3]) / 1.2;
  return stack({
      vx,
      vy,
      vz,
      2 * (qx * qz + qw * qy) * lift - 0.1 * vx,
      2 * (qy * qz - qw * qx) * lift - 0.1 * vy,
      (1 - 2 * (qx * qx + qy * qy)) * lift - 9.81 - 0.1 * vz,
      -0.5 * (qx * wx + qy * wy + qz * wz),
      0.5 * (qw * wx + qy * wz - qz * wy),
      0.5 * (qw * wy + qz * wx - qx * wz),
      0.5 * (qw * wz + qx * wy - qy * wx),
      (0.17 * (u[1] - u[3]) - (kJz - kJy) * wy * wz) / kJx,
      (0.17 * (u[2] - u[0]) - (kJx - kJz) * wz * wx) / kJy,
      (0.016 * (u[0] - u[1] + u[2] - u[3]) - (kJy - kJx) * wx * wy) / kJz,
  });
}

}  // namespace bench
