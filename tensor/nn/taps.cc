#include <lamina/tensor/nn/taps.h>
#include <lamina/tensor/ops/elementwise.h>

namespace lamina::internal {

std::vector<Tap> taps_around(const Tensor& position, bool cubic) {
  const Tensor left = floor(detach(position));
  const Tensor t = position - left;
  if (!cubic) return {{left, 1 - t}, {left + 1, t}};
  // Keys' cubic convolution kernel, at distances up to 1 and from 1 to 2.
  constexpr double kA = -0.75;
  const auto inner = [](const Tensor& d) { return ((kA + 2) * d - (kA + 3)) * d * d + 1; };
  const auto outer = [](const Tensor& d) { return kA * (((d - 5) * d + 8) * d - 4); };
  return {{left - 1, outer(1 + t)}, {left, inner(t)}, {left + 1, inner(1 - t)}, {left + 2, outer(2 - t)}};
}

}  // namespace lamina::internal
