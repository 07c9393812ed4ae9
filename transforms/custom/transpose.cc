#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/transforms/custom/transpose.h>

namespace lamina::internal {
namespace {

/// Scaling by a power of two is exact, so a linear rule passes its tests however much it cancels.
constexpr double kFar = 0x1p30;

/// One random point of the domain, times `scale`.
Tensors test_point(Tensors domain, const Flags& wanted, double scale, int seed = 0) {
  for (size_t i = 0; i < domain.size(); ++i) {
    Tensor& x = domain[i];
    x = wanted[i] && scale != 0 ? (2 * rand(random_key(i + seed * domain.size()), x.shape(), x.dtype()) - 1) * scale
                                : zeros_like(x);
  }
  return domain;
}

/// Refuses `a` and `b` unless they agree after dividing by their scales, wherever neither has left the dtype's range.
void check_agree(const Tensors& a, double a_scale, const Tensors& b, double b_scale, const std::string& refusal) {
  constexpr double kRtol = 1e-3;
  const auto unnamed = Call::pause();
  const Call call("custom_op");
  for (size_t i = 0; i < a.size(); ++i) {
    if (!a[i].defined() || !b[i].defined() || a[i].numel() == 0) continue;
    const Tensor first = detach(a[i]) / a_scale;
    const Tensor second = detach(b[i]) / b_scale;
    const Tensor in_range = logical_and(isfinite(first), isfinite(second));
    const Tensor allowed = kRtol * amax(where(in_range, abs(first), 0)) + kFar * smallest_normal_of(first.dtype());
    check(where(in_range, abs(first - second), 0) <= allowed, refusal);
  }
}

}  // namespace

Tensors transpose_rule(const LeafFunction& rule, const Tensors& domain, const Flags& wanted, const Tensors& directions,
                       const std::string& refusal) {
  // A linear rule scales with its argument, and has the same slope everywhere.
  const Tensors far = test_point(domain, wanted, kFar);
  const Tensors image = rule(far);
  check_agree(image, kFar, rule(test_point(domain, wanted, -1 / kFar)), -1 / kFar, refusal);
  Tensors transposed = pull_through(rule, test_point(domain, wanted, 0), directions, wanted);
  check_agree(transposed, 1, pull_through(rule, far, directions, wanted), 1, refusal);
  for (int seed = 1; const double scale : {4.0, 1.0 / 16}) {
    check_agree(transposed, 1, pull_through(rule, test_point(domain, wanted, scale, seed++), directions, wanted), 1,
                refusal);
  }
  // A rule that detaches its argument is linear, but hides that from the derivative that transposes it.
  Tensors tangents(far.size());
  for (size_t i = 0; i < far.size(); ++i) tangents[i] = wanted[i] ? far[i] : Tensor();
  Tensors slopes = push_through(rule, far, tangents).tangents;
  for (size_t i = 0; i < slopes.size(); ++i) {
    if (image[i].defined() && !slopes[i].defined()) slopes[i] = zeros_like(image[i]);
  }
  check_agree(image, kFar, slopes, kFar, refusal);
  return transposed;
}

}  // namespace lamina::internal
