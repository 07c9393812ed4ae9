#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/subspaces.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>

namespace lamina::internal {
namespace {

linalg::SvdResult of_transpose(const linalg::SvdResult& factors) {
  return {adjoint(factors.vh), factors.s, adjoint(factors.u)};
}

/// The singular values as a row, and the change of a V, both in units of the largest singular value.
std::pair<Tensor, Tensor> in_own_units(const Tensor& a, const linalg::SvdResult& constant) {
  const Tensor largest = as_row(largest_size(constant.s, -1));
  const Tensor unit = where(largest > 0, largest, 1);
  return {as_row(constant.s) / unit, matmul(change_of(a), adjoint(constant.vh)) / unit};
}

}  // namespace

Tensor change_of(const Tensor& x) { return x - detach(x); }

// It seeks the Q with orthonormal columns for which B = a V is Q times a symmetric matrix.
Tensor orthogonal_factor(const Tensor& a, const linalg::SvdResult& constant) {
  if (a.size(-2) < a.size(-1)) return adjoint(orthogonal_factor(adjoint(a), of_transpose(constant)));
  const int order = derivative_order(a);
  if (order == 0 || a.numel() == 0) return matmul(constant.u, constant.vh);

  const bool is_tall = a.size(-2) > a.size(-1);
  const auto [s, change] = in_own_units(a, constant);
  const Tensor identity = eye(a.size(-1), s.dtype());
  // A real square matrix can have one singular value of zero, which only ever divides together with another.
  const bool is_real_square = !is_tall && !is_complex(a.dtype());
  const Tensor sums = s + transposed(s) + (is_real_square ? 1 : 0) * identity;
  const Tensor is_singular = any(sums <= 8 * epsilon_of(a.dtype()), {-2, -1}, /*keepdim=*/true);
  const Tensor b = constant.u * s + nondifferentiable_where(is_singular, change);

  Tensor q = constant.u;
  for (int step = 0; step < order; ++step) {
    const Tensor within = matmul(adjoint(q), b);
    Tensor move = matmul(q, change_of(2 * skew_part(within)) / where(is_singular, 1, sums));
    if (is_tall) move += change_of(b - matmul(q, within)) / where(is_singular, 1, s);
    q += move;
    if (order > 1) q -= matmul(q, change_of(matmul(adjoint(q), q))) / 2;
  }
  return matmul(q, constant.vh);
}

// It seeks the projector onto the dropped values, which commutes with G = Vᵀ aᵀ a V.
Tensor truncated(const Tensor& a, const linalg::SvdResult& constant, const Tensor& kept) {
  if (a.size(-2) < a.size(-1)) return adjoint(truncated(adjoint(a), of_transpose(constant), kept));
  const auto [s, change] = in_own_units(a, constant);
  const Tensor squares = square(s);
  const Tensor gram =
      eye(a.size(-1), s.dtype()) * squares + 2 * symmetric_part(matmul(adjoint(constant.u * s + change / 2), change));
  const Tensor across = ne(as_row(kept), as_column(kept));
  const Tensor gaps = (s - transposed(s)) * (s + transposed(s));

  Tensor dropped = diag_embed(logical_not(kept).to(a.dtype()));
  for (int step = derivative_order(a); step > 0; --step) {
    dropped += where(across, 2 * skew_part(matmul(gram, dropped)), 0) / where(across, gaps, 1);
    const Tensor twice = matmul(dropped, dropped);
    dropped = 3 * twice - 2 * matmul(twice, dropped);
  }
  return a - matmul(matmul(matmul(a, adjoint(constant.vh)), dropped), constant.vh);
}

}  // namespace lamina::internal
