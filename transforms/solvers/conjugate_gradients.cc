#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/solvers/conjugate_gradients.h>
#include <lamina/transforms/solvers/whole_batch.h>

namespace lamina::internal {
namespace {

struct Descent {
  Tensor u, residual, direction;
  Tensor energy;  ///< The residual's product with its preconditioned self.
  Tensor stride;  ///< The multiple of the direction that the last step took.
  Tensor goes_on;
  LAMINA_FIELDS(u, residual, direction, energy, stride, goes_on);
};

}  // namespace

Tensor conjugate_gradients(const char* call, VectorFunction times, VectorFunction precondition, const Tensor& b,
                           const Operand& rtol, int64_t max_iterations) {
  // With a right side of length 1, no square leaves the dtype's range.
  const Tensor scale = length_of(b);
  const Tensor target = b / nonzero_or_one(scale);
  const Tensor first = precondition(target);
  Descent state{zeros_like(b), target, first, dot(target, first), zeros_like(scale), scale > 0};
  const Tensor least_square = square(ones_like(scale) * rtol);
  auto goes_on = [](const Descent& at) { return at.goes_on; };
  auto step = [&](const Descent& at) {
    const Tensor image = times(at.direction);
    const Tensor best = at.energy / dot(at.direction, image);
    const Tensor is_definite = logical_and(isfinite(best), best * at.stride >= 0);
    const Tensor stride = where(is_definite, best, 0);
    const Tensor residual = at.residual - stride * image;
    const Tensor smoothed = precondition(residual);
    const Tensor energy = dot(residual, smoothed);
    return Descent{.u = at.u + stride * at.direction,
                   .residual = residual,
                   .direction = smoothed + energy / at.energy * at.direction,
                   .energy = energy,
                   .stride = stride,
                   .goes_on = logical_and(is_definite, dot(residual, residual) > least_square)};
  };
  loop_on_whole_batch(call, goes_on, step, state, max_iterations);
  return state.u * scale;
}

}  // namespace lamina::internal
