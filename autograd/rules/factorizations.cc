// Factorisations. Where a factor has no derivative the answer is NaN, which reaches only results that use that factor.
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/linalg/solve.h>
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

/// `Cholesky` and `Eigh` read the lower triangle. If the upper one mirrors it, the caller means a symmetric matrix, and
/// the two share the derivative as in PyTorch. If not, only the triangle that is read can matter.
Tensor is_mirrored(const Tensor& operand) {
  const Tensor a = detach(operand);
  return largest_size(a - transposed(a), {-2, -1}) <= largest_size(a, {-2, -1}) * std::sqrt(epsilon_of(a.dtype()));
}

Tensor mirrored_tangent(const Tensor& a, const Tensor& t) {
  return where(is_mirrored(a), symmetric_part(t), tril(t) + transposed(tril(t, -1)));
}

Tensor mirrored_cotangent(const Tensor& a, const Tensor& t) {
  return where(is_mirrored(a), symmetric_part(t), tril(t) + tril(transposed(t), -1));
}

/// The lower triangle, with half of the diagonal.
Tensor lower_half(const Tensor& a) { return (tril(a) + tril(a, -1)) / 2; }

Tensor first_columns(const Tensor& a, int64_t count) { return narrow(a, -1, 0, count); }

Tensor padded_to(const Tensor& a, int dim, int64_t size, double value) {
  if (a.size(dim) == size) return a;
  return cat({a, full(with_size(a.shape(), a.dim() + dim, size - a.size(dim)), value, a.dtype())}, dim);
}

/// The columns that complete a basis are arbitrary, so a cotangent that uses them makes all of it NaN.
Tensor without_completion(const Tensor& t, int64_t count) {
  if (t.size(-1) == count) return t;
  const Tensor used = any(ne(narrow(t, -1, count, t.size(-1) - count), 0), {-2, -1}, /*keepdim=*/true);
  return where(used, kNan, first_columns(t, count));
}

Tensor or_zeros(const Tensor& t, const Tensor& like) { return t.defined() ? t : zeros_like(like); }

/// The gaps between eigenvalues or singular values, by which the derivatives of their vectors are divided. One that is
/// within rounding of zero is closed: dividing by it would give a number that means nothing.
class Spectrum {
 public:
  Spectrum(const Tensor& values, bool singular)
      : values_(values),
        rounding_(as_column(largest_size(detach(values), -1)) * (kRoundingErrors * epsilon_of(values.dtype()))),
        diagonal_(eye(values.size(-1), kBool)) {
    const Tensor row = as_row(detach(values));
    repeated_ = any(is_closed(where(diagonal_, kNan, row - transposed(row))), -2, /*keepdim=*/true);
    if (singular) repeated_ = logical_or(repeated_, is_closed(row));
    all_repeated_ = all(repeated_, -1, /*keepdim=*/true);
  }

  /// Element (i, j) over value j - value i, or over their sum, and 0 on the diagonal.
  Tensor over_gaps(const Tensor& x) const { return off_diagonal_quotient(x, as_row(values_) - as_column(values_)); }
  Tensor over_sums(const Tensor& x) const { return off_diagonal_quotient(x, as_row(values_) + as_column(values_)); }
  /// Column j over value j.
  Tensor over_values(const Tensor& x) const { return quotient(x, as_row(values_)); }

  /// A zero that stands for "unused" may turn out to be a mere coincidence at the next order. So the tangents and
  /// cotangents of repeated values, and of their vectors, refuse to be differentiated again.
  Tensor last_for_values(const Tensor& t) const { return nondifferentiable_where(squeeze(repeated_, -2), t); }
  Tensor last_for_vectors(const Tensor& t) const { return nondifferentiable_where(repeated_, t); }

  /// The cotangent of the values, for a result that uses vectors too. In V f(w) Vᵀ, a vector's cotangent is zero
  /// wherever f is, though the vector is used. A cotangent of its repeated value gives that away.
  Tensor beside_vectors(const Tensor& t) const {
    return t * where(logical_and(squeeze(repeated_, -2), ne(t, 0)), kNan, ones_like(detach(t)));
  }

 private:
  static constexpr double kRoundingErrors = 8;

  Tensor is_closed(const Tensor& gap) const { return abs(gap) <= rounding_; }

  /// Zero over a closed gap is zero, so that vectors which a result does not use do no harm. But if all values are
  /// repeated, a result that uses any vector uses one that has no derivative.
  Tensor quotient(const Tensor& x, const Tensor& gap) const {
    const Tensor closed = is_closed(detach(gap));
    const Tensor undefined = logical_and(closed, logical_or(ne(x, 0), all_repeated_));
    return x / where(undefined, kNan, where(closed, 1, gap));
  }

  /// The diagonal gets an open gap, since a NaN that is masked out would still reach higher derivatives.
  Tensor off_diagonal_quotient(const Tensor& x, const Tensor& gap) const {
    return where(diagonal_, 0, quotient(x, where(diagonal_, 1 + 2 * rounding_, gap)));
  }

  Tensor values_;
  Tensor rounding_;
  Tensor diagonal_;
  Tensor repeated_;
  Tensor all_repeated_;
};

/// The results of `Eigh`, computed again if they lack the vectors.
TensorList with_vectors(const Eigh& p, const Tensor& a, const Tensor& values, const Tensor& vectors) {
  return p.vectors ? TensorList{values, vectors} : factorize(Eigh{.vectors = true}, a);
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
  return matmul(l, lower_half(solve_triangular(l, transposed(half), {.upper = false})));
}

Reads vjp_reads(const Cholesky& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Cholesky& /*p*/, BackwardStep& step) {
  const Tensor u = transposed(step.result());
  const Tensor half = solve_triangular(u, lower_half(matmul(u, tril(step.cotangent()))), {.upper = true});
  step.gradient(0).add(mirrored_cotangent(step.operand(0), solve_triangular(u, transposed(half), {.upper = true})));
}

TensorList jvp_rule(const Qr& /*p*/, const ForwardStep& step) {
  const Tensor& t = step.tangents[0];
  const int64_t count = std::min(t.size(-2), t.size(-1));
  const Tensor q = first_columns(step.results[0], count);
  const Tensor r = narrow(step.results[1], -2, 0, count);
  const Tensor x = solve_triangular(first_columns(r, count), first_columns(t, count), {.upper = true, .left = false});
  const Tensor within = matmul(transposed(q), x);
  const Tensor turn = 2 * skew_part(tril(within, -1));
  const int64_t inner = step.results[0].size(-1);
  return {padded_to(x + matmul(q, turn - within), -1, inner, kNan),
          padded_to(triu(matmul(transposed(q), t) - matmul(turn, r)), -2, inner, 0)};
}

Reads vjp_reads(const Qr& /*p*/, int /*operand*/) { return kReadsResults; }

void vjp_rule(const Qr& /*p*/, BackwardStep& step) {
  const int64_t count = std::min(step.result(0).size(-2), step.result(1).size(-1));
  const Tensor q = first_columns(step.result(0), count);
  const Tensor r = narrow(step.result(1), -2, 0, count);
  const Tensor tq = without_completion(or_zeros(step.cotangent(0), q), count);
  const Tensor tr = triu(narrow(or_zeros(step.cotangent(1), r), -2, 0, count));
  const Tensor within = matmul(transposed(q), tq);
  const Tensor turn = tril(2 * skew_part(within - matmul(tr, transposed(r))), -1);
  const Tensor x = solve_triangular(transposed(first_columns(r, count)), tq + matmul(q, turn - within),
                                    {.upper = false, .left = false});
  step.gradient(0).add(matmul(q, tr) + padded_to(x, -1, r.size(-1), 0));
}

TensorList jvp_rule(const Eigh& p, const ForwardStep& step) {
  const TensorList factors = with_vectors(p, step.operands[0], step.results.front(), step.results.back());
  const Tensor& v = factors[1];
  const Spectrum spectrum(factors[0], /*singular=*/false);
  const Tensor moved = matmul(mirrored_tangent(step.operands[0], step.tangents[0]), v);
  TensorList tangents = spectrum.last_for_values(sum(v * moved, -2));
  if (p.vectors) {
    tangents.push_back(spectrum.last_for_vectors(matmul(v, spectrum.over_gaps(matmul(transposed(v), moved)))));
  }
  return tangents;
}

Reads vjp_reads(const Eigh& /*p*/, int /*operand*/) { return reads_operand(0) | kReadsResults; }

void vjp_rule(const Eigh& p, BackwardStep& step) {
  const TensorList factors = with_vectors(p, step.operand(0), step.result(0), step.result(p.vectors ? 1 : 0));
  const Tensor& v = factors[1];
  const Spectrum spectrum(factors[0], /*singular=*/false);
  const bool uses_vectors = p.vectors && step.cotangent(1).defined();
  Tensor left;
  if (const Tensor& t = step.cotangent(0); t.defined()) {
    left = v * as_row(spectrum.last_for_values(uses_vectors ? spectrum.beside_vectors(t) : t));
  }
  if (uses_vectors) {
    const Tensor within = matmul(transposed(v), spectrum.last_for_vectors(step.cotangent(1)));
    left = add_tangents(std::move(left), matmul(v, spectrum.over_gaps(within)));
  }
  step.gradient(0).add(mirrored_cotangent(step.operand(0), matmul(left, transposed(v))));
}

TensorList jvp_rule(const Svd& p, const ForwardStep& step) {
  const auto [s, u, v] = ThinSvd(p, step.operands[0], TensorList(step.results.begin(), step.results.end()));
  const Spectrum spectrum(s, /*singular=*/true);
  const Tensor& t = step.tangents[0];
  const Tensor moved = matmul(t, v);
  Tensor ds = spectrum.last_for_values(sum(u * moved, -2));
  if (p.vectors == Svd::kAbsent) return ds;

  const Tensor within = matmul(transposed(u), moved);
  const Tensor together = spectrum.over_gaps(symmetric_part(within));
  const Tensor apart = spectrum.over_sums(skew_part(within));
  const Tensor du = add_tangents(matmul(u, together + apart), beyond_span(spectrum, moved, u, within));
  const Tensor dv =
      add_tangents(matmul(v, together - apart), beyond_span(spectrum, matmul(transposed(t), u), v, transposed(within)));
  return {std::move(ds), padded_to(spectrum.last_for_vectors(du), -1, step.results[1].size(-1), kNan),
          padded_to(spectrum.last_for_vectors(dv), -1, step.results[2].size(-1), kNan)};
}

Reads vjp_reads(const Svd& p, int /*operand*/) { return p.vectors == Svd::kAbsent ? reads_operand(0) : kReadsResults; }

void vjp_rule(const Svd& p, BackwardStep& step) {
  const bool vectors = p.vectors != Svd::kAbsent;
  const auto [s, u, v] =
      ThinSvd(p, step.operand(0), vectors ? TensorList{step.result(0), step.result(1), step.result(2)} : TensorList());
  const Spectrum spectrum(s, /*singular=*/true);
  Gradient& gradient = step.gradient(0);
  if (const Tensor& t = step.cotangent(0); t.defined()) {
    const bool uses_vectors = vectors && (step.cotangent(1).defined() || step.cotangent(2).defined());
    const Tensor ts = spectrum.last_for_values(uses_vectors ? spectrum.beside_vectors(t) : t);
    gradient.add(matmul(u * as_row(ts), transposed(v)));
  }
  // The part from V is the transpose of the part from U, with their roles exchanged.
  for (const int side : {1, 2}) {
    if (!vectors || !step.cotangent(side).defined()) continue;
    const Tensor& own = side == 1 ? u : v;
    const Tensor t = spectrum.last_for_vectors(without_completion(step.cotangent(side), own.size(-1)));
    const Tensor within = matmul(transposed(own), t);
    const Tensor turn = symmetric_part(spectrum.over_gaps(within)) + skew_part(spectrum.over_sums(within));
    const Tensor left = add_tangents(matmul(own, turn), beyond_span(spectrum, t, own, within));
    gradient.add(transposed_if(side == 2, matmul(left, transposed(side == 1 ? v : u))));
  }
}

}  // namespace lamina::internal
