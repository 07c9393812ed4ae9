#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/spectral/expansion.h>

#include <algorithm>
#include <cmath>

// Write T(k, m)[i, j] for the term of order k with the node i counted m more times in its divided differences, and
// S(k, m) for T(k - 1, m) E, which is the same sum without the node j. The definition of divided differences gives
//
//     T(k, m) = (T(k, m - 1) - S(k, m)) / gap,  starting from T(k, -1) = S(k, 0)ᵀ,
//
// where gap[i, j] is node j - node i. That cancels where the gap is small. There it is read the other way, as
//
//     T(k, m - 1) = S(k, m) + gap T(k, m),
//
// which is Taylor's series, and is cut off at the highest derivative of f that is known.
namespace lamina::internal {
namespace {

Tensor finite_or_zero(const Tensor& x) { return where(isfinite(x), x, 0); }

Tensor gaps_of(const Tensor& nodes) { return as_row(nodes) - as_column(nodes); }

class Recurrences {
 public:
  Recurrences(const Tensor& nodes, const Tensor& radii) {
    const Tensor gaps = gaps_of(nodes);
    close_ = abs(gaps) <= minimum(as_row(radii), as_column(radii));
    close_gaps_ = where(close_, gaps, 0);
    far_gaps_ = where(close_, 1, gaps);
  }

  /// The first `count` of T(k, m), from all of S(k, m).
  Tensors next(const Tensors& s, size_t count) const {
    Tensors series(s.begin() + 1, s.end());
    for (size_t m = series.size() - 1; m > 0; --m) series[m - 1] += close_gaps_ * series[m];
    Tensors terms;
    for (size_t m = 0; m < count; ++m) {
      const Tensor quotient = ((m == 0 ? transposed(s[0]) : terms.back()) - s[m]) / far_gaps_;
      terms.push_back(where(close_, series[m], quotient));
    }
    return terms;
  }

 private:
  Tensor close_, close_gaps_, far_gaps_;
};

}  // namespace

// At the best gap, the relative error is epsilon to the power 1 - order / (degree + 1). Each degree costs about three
// times the one before.
int degree_needed(int order) { return order + std::min(order + 1, 3); }

// A polynomial that misses f at another node by some multiple of their rounding noise is as good as that noise at the
// matching root of their distance. Looking at all the nodes finds kinks and jumps, which no derivative shows.
Tensor taylor_radii(const Samples& f) {
  const Tensor gaps = gaps_of(f.nodes);
  Tensor predicted = zeros_like(gaps);
  Tensor size = predicted;
  for (size_t m = f.coefficients.size(); m-- > 0;) {
    const Tensor coefficient = as_column(finite_or_zero(detach(f.coefficients[m])));
    predicted = coefficient + gaps * predicted;
    size = abs(coefficient) + abs(gaps) * size;
  }
  const Tensor values = as_row(detach(f.coefficients[0]));
  const Tensor noise = as_row(f.noise) + as_column(f.noise) + 4 * epsilon_of(kFloat64) * (size + abs(values));
  const Tensor miss = abs(values - predicted);
  const Tensor is_missed = miss > noise;
  const Tensor root = exp(log(where(is_missed, noise, 1) / where(is_missed, miss, 1)) / f.coefficients.size());
  return amin(where(is_missed, abs(gaps) * root, INFINITY), -1);
}

Tensor perturbation_series(const Samples& f, const Tensor& radii, const Tensor& e, int order) {
  const Recurrences recurrences(f.nodes, radii);
  // Where f is not smooth enough, as sqrt is at 0, the derivative is NaN but the value must not be.
  Tensor is_smooth = isfinite(f.coefficients[0]);
  for (int m = 1; m <= order; ++m) is_smooth = logical_and(is_smooth, isfinite(f.coefficients[m]));
  const Tensor step = nondifferentiable_where(logical_not(as_row(is_smooth)), e);

  Tensors s;
  for (const Tensor& coefficient : f.coefficients) s.push_back(as_column(finite_or_zero(coefficient)));
  Tensor total;
  for (int k = 1; k <= order; ++k) {
    Tensors terms = recurrences.next(s, k == order ? 1 : s.size() - 1);
    // T(0, m) is diagonal, so the first order can take its factor of E last, and its tables cost no derivatives.
    if (k == 1) std::ranges::transform(terms, terms.begin(), [&](const Tensor& x) { return finite_or_zero(x) * step; });
    total = k == 1 ? terms[0] : std::move(total) + terms[0];
    if (k == order) break;
    s.clear();
    for (const Tensor& term : terms) s.push_back(matmul(term, step));
  }
  return total;
}

}  // namespace lamina::internal
