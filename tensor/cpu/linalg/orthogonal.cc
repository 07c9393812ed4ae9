// The factorisations with orthogonal factors. Tiny matrices get Householder's reflections and Jacobi's rotations.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/linalg/lapack.h>
#include <lamina/tensor/cpu/linalg/matrix_batch.h>

#include <functional>
#include <ranges>

namespace lamina::internal::backend {
namespace {

/// Jacobi's method takes several sweeps, so LAPACK overtakes it early.
constexpr int64_t kLargestForJacobi = 6;

/// Applies to `x` the reflection whose vector lies below the diagonal in column `k` of `a`.
template <class T>
void reflect(const Matrix<T>& a, int64_t k, T weight, const Matrix<T>& x) {
  for (int64_t j = 0; j < x.columns; ++j) {
    T along = x(k, j);
    for (int64_t i = k + 1; i < a.rows; ++i) along += a(i, k) * x(i, j);
    along *= weight;
    x(k, j) -= along;
    for (int64_t i = k + 1; i < a.rows; ++i) x(i, j) -= along * a(i, k);
  }
}

/// Leaves R in the upper triangle of `a`, with LAPACK's signs. `q` may have no columns.
template <class T>
void householder_qr(const Matrix<T>& a, const Matrix<T>& q, Scratch<T>& scratch) {
  const Matrix<T> weights = scratch.matrix(std::min(a.rows, a.columns));
  weights.fill(0);
  for (int64_t k = 0; k < weights.rows; ++k) {
    const T below = Matrix<T>{&a(k, k) + 1, a.rows - k - 1, 1}.largest();
    if (below == 0) continue;
    const T head = a(k, k);
    const T scale = std::max(below, std::abs(head));
    T squares = 0;
    for (int64_t i = k; i < a.rows; ++i) squares += (a(i, k) / scale) * (a(i, k) / scale);
    const T image = -std::copysign(std::sqrt(squares), head);
    const T difference = head / scale - image;
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) = a(i, k) / scale / difference;
    a(k, k) = image * scale;
    weights(k) = -difference / image;
    reflect(a, k, weights(k), a.column_range(k + 1, a.columns));
  }
  q.set_identity();
  for (int64_t k = weights.rows - 1; k >= 0; --k) reflect(a, k, weights(k), q);
}

template <class T>
struct Rotation {
  T cosine;
  T sine;

  void turn_columns(const Matrix<T>& x, int64_t p, int64_t q) const {
    for (int64_t i = 0; i < x.rows; ++i) {
      const T first = x(i, p);
      x(i, p) = cosine * first - sine * x(i, q);
      x(i, q) = sine * first + cosine * x(i, q);
    }
  }
};

/// Makes the square `a` diagonal, keeping `left` a `right`ᵀ as it is. If `a` is symmetric they turn alike, so one of
/// them can be empty.
template <class T>
void jacobi(const Matrix<T>& a, bool symmetric, const Matrix<T>& left, const Matrix<T>& right) {
  constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
  constexpr int kMaxSweeps = 100;
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    bool converged = true;
    for (int64_t q = 1; q < a.rows; ++q) {
      for (int64_t p = 0; p < q; ++p) {
        const T coupling = std::max(std::abs(a(p, q)), std::abs(a(q, p)));
        if (coupling * coupling <= kEpsilon * kEpsilon * std::abs(a(p, p) * a(q, q))) continue;
        converged = false;
        if (const T skew = a(p, q) - a(q, p); !symmetric && skew != 0) {
          const T trace = a(p, p) + a(q, q);
          const T length = std::hypot(trace, skew);
          const Rotation<T> symmetrize{trace / length, skew / length};
          symmetrize.turn_columns(a.transposed(), p, q);
          symmetrize.turn_columns(left, p, q);
        }
        const T off = a(p, q);
        const T ratio = (a(q, q) - a(p, p)) / (2 * off);
        const T tangent = off == 0 ? 0 : std::copysign(T{1}, ratio) / (std::abs(ratio) + std::sqrt(1 + ratio * ratio));
        const T cosine = 1 / std::sqrt(1 + tangent * tangent);
        const T first = a(p, p) - tangent * off;
        const T second = a(q, q) + tangent * off;
        for (const Matrix<T>& x : {a, a.transposed(), left, right}) {
          Rotation<T>{cosine, tangent * cosine}.turn_columns(x, p, q);
        }
        a(p, p) = first;
        a(q, q) = second;
        a(p, q) = a(q, p) = 0;
      }
    }
    if (converged) return;
  }
  fail(Cause::kFailedPrecondition, "the factorisation did not converge.");
}

/// Divides `a` by a power of two near its largest element, so that squares stay in range, and returns that.
template <class T>
T normalize(const Matrix<T>& a) {
  const T largest = a.largest();
  if (largest == 0 || (largest > T{0x1p-10} && largest < T{0x1p10})) return 1;
  const T scale = std::ldexp(T{1}, std::ilogb(largest));
  a.assign([&](int64_t i, int64_t j) { return a(i, j) / scale; });
  return scale;
}

template <class T, class Before>
void sort_with_vectors(const Matrix<T>& values, const Matrix<T>& left, const Matrix<T>& right, Before before) {
  for (int64_t k = 0; k < values.rows; ++k) {
    const int64_t next = std::min_element(values.data + k, values.data + values.rows, before) - values.data;
    std::swap(values(k), values(next));
    left.swap_columns(k, next);
    right.swap_columns(k, next);
  }
}

template <class T>
void jacobi_eigh(const Matrix<T>& a, const Matrix<T>& values, const Matrix<T>& vectors) {
  const T scale = normalize(a);
  vectors.set_identity();
  jacobi(a, /*symmetric=*/true, vectors, {});
  for (int64_t k = 0; k < a.rows; ++k) values(k) = a(k, k) * scale;
  sort_with_vectors(values, vectors, {}, std::less());
}

/// For a column-major `a` that is not wide. Its QR factorisation leaves a square to rotate, and completes U.
template <class T>
void jacobi_svd(const Matrix<T>& a, const Matrix<T>& values, const Matrix<T>& u, const Matrix<T>& v,
                Scratch<T>& scratch) {
  const T scale = normalize(a);
  householder_qr(a, u, scratch);
  const Matrix<T> r = scratch.matrix(a.columns, a.columns);
  r.assign([&](int64_t i, int64_t j) { return i <= j ? a(i, j) : 0; });
  v.set_identity();
  jacobi(r, /*symmetric=*/false, u, v);
  for (int64_t k = 0; k < r.rows; ++k) {
    values(k) = std::abs(r(k, k)) * scale;
    if (r(k, k) < 0) u.scale_column(k, -1);
  }
  sort_with_vectors(values, u, v, std::greater());
}

/// For input that is not finite, on which LAPACK might never return.
template <class... T>
void fill_with_nan(const Matrix<T>&... results) {
  (results.fill_with_nan(), ...);
}

/// Turns each complex vector as `kTiltOfPhaseWeights` says, and with it any column of `partners`.
template <class T>
void fix_phases(const Matrix<T>& vectors, const Matrix<T>& partners = {}) {
  for (int64_t j = 0; j < vectors.columns; ++j) {
    const auto weighted = [&](int64_t i) {
      return std::abs(vectors(i, j)) *
             (1 - kTiltOfPhaseWeights * static_cast<double>(i) / static_cast<double>(vectors.rows));
    };
    T& pivot = vectors(std::ranges::max(std::views::iota(int64_t{0}, vectors.rows), {}, weighted), j);
    const T turn = conjugate_of(pivot) / std::abs(pivot);
    vectors.scale_column(j, turn);
    pivot = std::real(pivot);
    if (j < partners.columns) partners.scale_column(j, turn);
  }
}

}  // namespace

TensorList kernel(const Qr& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, []<class T>(const Matrices<T>& m) {
    const Matrix<T> a = m.scratch.copy(m.operand(0));
    if (!a.is_finite()) return fill_with_nan(m.result(0), m.result(1));
    if constexpr (ComplexNumber<T>) {
      a.is_tiny(0) ? m.result(0).set_identity() : Lapack<T>::qr(a, m.result(0), m.scratch);
    } else {
      a.is_tiny() ? householder_qr(a, m.result(0), m.scratch) : Lapack<T>::qr(a, m.result(0), m.scratch);
    }
    m.result(1).assign([&](int64_t i, int64_t j) { return i <= j ? a(i, j) : 0; });
  });
}

TensorList kernel(const Eigh& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> lower = m.operand(0);
    const auto values = m.template result<RealOf<T>>(0);
    const Matrix<T> vectors = p.vectors ? m.result(1) : Matrix<T>();
    const bool tiny = !ComplexNumber<T> && lower.is_tiny(kLargestForJacobi);
    const Matrix<T> a = p.vectors && !tiny ? vectors : m.scratch.matrix(lower.rows, lower.rows);
    a.assign([&](int64_t i, int64_t j) { return lower(std::max(i, j), std::min(i, j)); });
    if (!a.is_finite()) return fill_with_nan(values, vectors);
    if (!tiny) Lapack<T>::eigh(a, values, p.vectors, m.scratch);
    if constexpr (ComplexNumber<T>) {
      fix_phases(vectors);
    } else if (tiny) {
      jacobi_eigh(a, values, vectors);
    }
  });
}

TensorList kernel(const Eig& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, []<class T>(const Matrices<T>& m) {
    const auto values = m.template result<std::complex<RealOf<T>>>(0);
    const auto vectors = m.template result<std::complex<RealOf<T>>>(1);
    if (!m.operand(0).is_finite()) return fill_with_nan(values, vectors);
    Lapack<T>::eig(m.scratch.copy(m.operand(0)), values, vectors, m.scratch);
    fix_phases(vectors);
  });
}

TensorList kernel(const Svd& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> given = m.operand(0);
    const auto values = m.template result<RealOf<T>>(0);
    Matrix<T> u = p.vectors == Svd::kAbsent ? Matrix<T>() : m.result(1);
    Matrix<T> v = p.vectors == Svd::kAbsent ? Matrix<T>() : m.result(2);
    if (!given.is_finite()) return fill_with_nan(values, u, v);
    const bool is_wide = given.rows < given.columns;
    const Matrix<T> a = m.scratch.matrix(std::max(given.rows, given.columns), values.rows);
    a.assign([&](int64_t i, int64_t j) { return is_wide ? conjugate_of(given(j, i)) : given(i, j); });
    if (is_wide) std::swap(u, v);
    if constexpr (ComplexNumber<T>) {
      a.is_tiny(0) ? u.set_identity() : Lapack<T>::svd(a, values, u, v, m.scratch);
      is_wide ? fix_phases(u, v) : fix_phases(v, u);
    } else {
      const bool tiny = a.is_tiny() && a.columns <= kLargestForJacobi;
      tiny ? jacobi_svd(a, values, u, v, m.scratch) : Lapack<T>::svd(a, values, u, v, m.scratch);
    }
  });
}

}  // namespace lamina::internal::backend
