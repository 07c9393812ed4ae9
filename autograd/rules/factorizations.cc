// Factorisations. Where a factor has no derivative the answer is NaN, which reaches only results that use that factor.
#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/rules/spectrum.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>
#include <limits>

namespace lamina::internal {
namespace {

using linalg::solve_triangular;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// The lower triangle, with all but the diagonal doubled.
Tensor folded(const Tensor& a) { return tril(a) + tril(a, -1); }

Tensor mirrored_tangent(const Tensor& a, const Tensor& t) {
  return symmetric_part(where(is_mirrored(a), t, folded(t)));
}

Tensor mirrored_cotangent(const Tensor& a, const Tensor& t) {
  const Tensor shared = symmetric_part(t);
  return where(is_mirrored(a), shared, folded(shared));
}

/// For each complex column, i times the angle by which the tangent `t` would turn its pivot from the real axis.
Tensor turn_of_pivots(const Tensor& vectors, const Tensor& t) {
  const Tensor is_pivot = phase_pivots(vectors);
  return imaginary_term(sum(where(is_pivot, t, 0) / where(is_pivot, real(vectors), 1), -2, /*keepdim=*/true));
}

/// For each complex column, i times the slope of a result by its phase, given its cotangent `t`.
Tensor pull_on_phases(const Tensor& vectors, const Tensor& t) {
  return imaginary_term(sum(conj(vectors) * t, -2, /*keepdim=*/true));
}

/// The cotangent on the pivots that undoes such a `pull`, since the phases are held.
Tensor reaction_of_pivots(const Tensor& vectors, const Tensor& pull) {
  const Tensor is_pivot = phase_pivots(vectors);
  return where(is_pivot, -pull, 0) / where(is_pivot, real(vectors), 1);
}

/// The lower triangle, with half of the diagonal.
Tensor lower_half(const Tensor& a) { return folded(a) / 2; }

Tensor first_columns(const Tensor& a, int64_t count) { return narrow(a, -1, 0, count); }

Tensor padded_to(const Tensor& a, int dim, int64_t size, double value) {
  if (a.size(dim) == size) return a;
  return cat({a, full(with_size(a.shape(), a.dim() + dim, size - a.size(dim)), value, a.dtype())}, dim);
}

/// The cotangent of the first `count` columns of a result. The rest complete a basis and are arbitrary, so a cotangent
/// there makes all of it NaN. If they are used but their cotangent happens to be zero, the next derivative is NaN.
Tensor without_completion(BackwardStep& step, int result, int64_t count) {
  const Tensor& t = step.cotangent(result);
  if (!t.defined() || t.size(-1) == count) return t;
  const auto in_completion = [&](const Tensor& marks) {
    return any(narrow(marks, -1, count, t.size(-1) - count), {-2, -1}, /*keepdim=*/true);
  };
  const Tensor kept = nondifferentiable_where(in_completion(step.usages()[result]), first_columns(t, count));
  return kept * nan_factor(in_completion(ne(t, 0)), t.dtype());
}

/// A row that marks which of the first `count` columns of a result are used.
Tensor used_columns(const BackwardStep& step, int result, int64_t count) {
  return any(first_columns(step.usages()[result], count), -2, /*keepdim=*/true);
}

/// The gradient Σ t[j] u[j] v[j]ᵀ from the cotangent of the values. It leaves out the vectors of values that are not
/// used, which may have no derivative of their own.
Tensor gradient_from_values(BackwardStep& step, const Tensor& u, const Tensor& v) {
  const Tensor used = as_row(step.usages()[0]);
  return matmul(where(used, u, 0) * as_row(step.cotangent(0)), adjoint(where(used, v, 0)));
}

Tensor or_zeros(const Tensor& t, const Tensor& like) { return t.defined() ? t : zeros_like(like); }

/// The results of `Eigh`, computed again if they lack the vectors.
TensorList with_vectors(const Eigh& p, const Tensor& a, const Tensor& values, const Tensor& vectors) {
  return p.vectors ? TensorList{values, vectors} : factorize(Eigh{.vectors = true}, a);
}

/// `x`, whose coordinates in the orthonormal `basis` are `old`, with `wanted` in their place.
Tensor with_coordinates(const Tensor& x, const Tensor& basis, const Tensor& old, const Tensor& wanted) {
  // Outside a square basis there is nothing but rounding error.
  return basis.size(-2) == basis.size(-1) ? matmul(basis, wanted) : x + matmul(basis, wanted - old);
}

/// The square part of the thin factor `r`, with NaN in each column that depends, up to rounding, on those before it.
Tensor leading_triangle(const Tensor& r) {
  const Tensor square = first_columns(r, r.size(-2));
  const Tensor sizes = abs(detach(square));
  const Tensor depends = diagonal(sizes, 0, -2, -1) <= 8 * epsilon_of(r.dtype()) * sum(sizes, -2);
  return square * as_row(nan_factor(depends, r.dtype()));
}

/// The thin factors, from the results of `Svd`.
struct ThinSvd {
  ThinSvd(const Svd& p, const Tensor& a, TensorList results) {
    if (p.vectors == Svd::kAbsent) results = factorize(Svd{Svd::kThin}, a);
    s = results[0];
    u = first_columns(results[1], s.size(-1));
    v = first_columns(results[2], s.size(-1));
  }

  Tensor s, u, v;
};

/// The part of `x` outside the span of the orthonormal `basis`, given `coordinates` = basisᵀ x, over the singular
/// values. It is a symbolic zero if the basis is square.
Tensor beyond_span(const Spectrum& spectrum, const Tensor& x, const Tensor& basis, const Tensor& coordinates) {
  if (basis.size(-2) == basis.size(-1)) return {};
  return spectrum.over_values(x - matmul(basis, coordinates));
}

}  // namespace

TensorList jvp_rule(const Cholesky& /*p*/, const ForwardStep& step) {
  const Tensor& l = step.results[0];
  const Tensor half = solve_triangular(l, mirrored_tangent(step.operands[0], step.tangents[0]), {.upper = false});
  return matmul(l, lower_half(solve_triangular(l, adjoint(half), {.upper = false})));
}

Reads vjp_reads(const Cholesky& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Cholesky& /*p*/, BackwardStep& step) {
  const Tensor u = adjoint(step.result());
  const Tensor half = solve_triangular(u, lower_half(matmul(u, tril(step.cotangent()))), {.upper = true});
  step.gradient(0).add(mirrored_cotangent(step.operand(0), solve_triangular(u, adjoint(half), {.upper = true})));
}

TensorList jvp_rule(const Qr& /*p*/, const ForwardStep& step) {
  const Tensor& t = step.tangents[0];
  const int64_t count = std::min(t.size(-2), t.size(-1));
  const Tensor q = first_columns(step.results[0], count);
  const Tensor r = narrow(step.results[1], -2, 0, count);
  const Tensor x = solve_triangular(leading_triangle(r), first_columns(t, count), {.upper = true, .left = false});
  const Tensor within = matmul(adjoint(q), x);
  const Tensor turn = skew_part(folded(within));
  const int64_t inner = step.results[0].size(-1);
  return {padded_to(with_coordinates(x, q, within, turn), -1, inner, kNan),
          padded_to(triu(matmul(adjoint(q), t) - matmul(turn, r)), -2, inner, 0)};
}

Reads vjp_reads(const Qr& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Qr& /*p*/, BackwardStep& step) {
  const int64_t count = std::min(step.result(0).size(-2), step.result(1).size(-1));
  const Tensor q = first_columns(step.result(0), count);
  const Tensor r = narrow(step.result(1), -2, 0, count);
  const Tensor tq = or_zeros(without_completion(step, 0, count), q);
  const Tensor tr = triu(narrow(or_zeros(step.cotangent(1), r), -2, 0, count));
  const Tensor within = matmul(adjoint(q), tq);
  const Tensor turn = folded(skew_part(within - matmul(tr, adjoint(r))));
  const Tensor x = solve_triangular(adjoint(leading_triangle(r)), with_coordinates(tq, q, within, turn),
                                    {.upper = false, .left = false});
  step.gradient(0).add(matmul(q, tr) + padded_to(x, -1, r.size(-1), 0));
}

TensorList jvp_rule(const Eigh& p, const ForwardStep& step) {
  const TensorList factors = with_vectors(p, step.operands[0], step.results.front(), step.results.back());
  const Tensor& v = factors[1];
  const Tensor moved = matmul(mirrored_tangent(step.operands[0], step.tangents[0]), v);
  TensorList tangents = real(sum(conj(v) * moved, -2));
  if (p.vectors) {
    const Spectrum spectrum(factors[0], /*singular=*/false);
    Tensor dv = matmul(v, spectrum.over_gaps(matmul(adjoint(v), moved)));
    if (is_complex(v.dtype())) dv -= v * turn_of_pivots(v, dv);
    tangents.push_back(spectrum.vetted_tangent(dv));
  }
  return tangents;
}

Reads vjp_reads(const Eigh& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Eigh& p, BackwardStep& step) {
  const TensorList factors = with_vectors(p, step.operand(0), step.result(0), step.result(p.vectors ? 1 : 0));
  const Tensor& v = factors[1];
  Tensor gradient = step.cotangent(0).defined() ? gradient_from_values(step, v, v) : Tensor();
  if (p.vectors && step.cotangent(1).defined()) {
    const Spectrum spectrum(factors[0], /*singular=*/false);
    Tensor t = step.cotangent(1);
    if (is_complex(v.dtype())) t += reaction_of_pivots(v, pull_on_phases(v, t));
    const Tensor turn = symmetric_part(spectrum.over_gaps(matmul(adjoint(v), t)));
    gradient = add_tangents(std::move(gradient), matmul(matmul(v, turn), adjoint(v)));
    gradient = spectrum.vetted_gradient(gradient, t, used_columns(step, 1, v.size(-1)));
  }
  step.gradient(0).add(mirrored_cotangent(step.operand(0), gradient));
}

TensorList jvp_rule(const Svd& p, const ForwardStep& step) {
  const auto [s, u, v] = ThinSvd(p, step.operands[0], TensorList(step.results.begin(), step.results.end()));
  const Tensor& t = step.tangents[0];
  const Tensor moved = matmul(t, v);
  const Tensor stretch = sum(conj(u) * moved, -2);
  Tensor ds = real(stretch);
  if (p.vectors == Svd::kAbsent) return ds;
  const Spectrum spectrum(s, /*singular=*/true);

  const Tensor within = matmul(adjoint(u), moved);
  const Tensor together = spectrum.over_gaps(symmetric_part(within));
  const Tensor apart = spectrum.over_sums(skew_part(within));
  Tensor du = add_tangents(matmul(u, together + apart), beyond_span(spectrum, moved, u, within));
  Tensor dv =
      add_tangents(matmul(v, together - apart), beyond_span(spectrum, matmul(adjoint(t), u), v, adjoint(within)));
  if (is_complex(t.dtype())) {
    const Tensor turn = turn_of_pivots(v, dv);
    du += u * (spectrum.over_values(as_row(imaginary_term(stretch))) - turn);
    dv -= v * turn;
  }
  return {std::move(ds), padded_to(spectrum.vetted_tangent(du), -1, step.results[1].size(-1), kNan),
          padded_to(spectrum.vetted_tangent(dv), -1, step.results[2].size(-1), kNan)};
}

Reads vjp_reads(const Svd& p, int /*operand*/) { return p.vectors == Svd::kAbsent ? reads_operand(0) : kReadsResults; }

void vjp_rule(const Svd& p, BackwardStep& step) {
  const bool vectors = p.vectors != Svd::kAbsent;
  const auto [s, u, v] =
      ThinSvd(p, step.operand(0), vectors ? TensorList{step.result(0), step.result(1), step.result(2)} : TensorList());
  Tensor gradient = step.cotangent(0).defined() ? gradient_from_values(step, u, v) : Tensor();
  if (!vectors) return step.gradient(0).add(gradient);

  const Spectrum spectrum(s, /*singular=*/true);
  const int64_t count = s.size(-1);
  std::array<Tensor, 3> cotangents;
  for (const int side : {1, 2}) cotangents[side] = without_completion(step, side, count);
  std::array<Tensor, 3> pulls = cotangents;
  if (is_complex(u.dtype()) && (pulls[1].defined() || pulls[2].defined())) {
    const Tensor on_u = pull_on_phases(u, or_zeros(pulls[1], u));
    gradient = add_tangents(std::move(gradient), matmul(u * spectrum.over_values(on_u), adjoint(v)));
    pulls[2] = add_tangents(pulls[2], reaction_of_pivots(v, on_u + pull_on_phases(v, or_zeros(pulls[2], v))));
  }
  // The part from V is the transpose of the part from U, with their roles exchanged.
  for (const int side : {1, 2}) {
    const Tensor& t = pulls[side];
    if (!t.defined()) continue;
    const Tensor& own = side == 1 ? u : v;
    const Tensor within = matmul(adjoint(own), t);
    const Tensor turn = symmetric_part(spectrum.over_gaps(within)) + skew_part(spectrum.over_sums(within));
    const Tensor left = add_tangents(matmul(own, turn), beyond_span(spectrum, t, own, within));
    gradient = add_tangents(std::move(gradient), adjoint_if(side == 2, matmul(left, adjoint(side == 1 ? v : u))));
  }
  for (const int side : {1, 2}) {
    if (!cotangents[side].defined()) continue;
    gradient = spectrum.vetted_gradient(gradient, cotangents[side], used_columns(step, side, count));
  }
  step.gradient(0).add(gradient);
}

}  // namespace lamina::internal
