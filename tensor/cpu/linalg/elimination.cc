// The primitives that rest on Gaussian elimination and substitution.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/linalg/lapack.h>
#include <lamina/tensor/cpu/linalg/matrix_batch.h>

namespace lamina::internal::backend {
namespace {

/// LAPACK multiplies by the reciprocal of each element of the diagonal. That of a subnormal one overflows, and that of
/// a complex one near the end of the range comes out as 0.
template <class T>
bool has_extreme_diagonal(const Matrix<T>& a) {
  for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
    const RealOf<T> size = std::abs(a(k, k));
    if (std::fpclassify(size) == FP_SUBNORMAL || (ComplexNumber<T> && std::isinf(2 * size))) return true;
  }
  return false;
}

/// Factors `source` into `a`, with partial pivoting. Step k swaps row k with row `swaps[k]`.
template <class T>
void factor_lu(const Matrix<T>& source, const Matrix<T>& a, int* swaps) {
  a.assign(source);
  if (!a.is_tiny()) {
    Lapack<T>::lu(a, swaps);
    if (!has_extreme_diagonal(a)) return;
    a.assign(source);
  }
  for (int k = 0; k < std::min(a.rows, a.columns); ++k) {
    swaps[k] = k;
    for (int i = k + 1; i < a.rows; ++i) {
      if (std::abs(a(i, k)) > std::abs(a(swaps[k], k))) swaps[k] = i;
    }
    a.transposed().swap_columns(k, swaps[k]);
    if (const T pivot = a(k, k); pivot != T(0)) {
      for (int i = k + 1; i < a.rows; ++i) a(i, k) /= pivot;
    }
    for (int j = k + 1; j < a.columns; ++j) a.subtract_column(j, a(k, j), k, k + 1);
  }
}

template <class T>
bool is_valid_pivot(T pivot) {
  return std::real(pivot) > 0 && std::isfinite(std::real(pivot));
}

/// Factors the lower triangle in place, and gives how many pivots were positive.
template <class T>
int64_t factor_cholesky(const Matrix<T>& a) {
  if (!a.is_tiny()) {
    // OpenBLAS takes a pivot that has become NaN for a positive one.
    const int64_t count = Lapack<T>::cholesky(a);
    int64_t k = 0;
    while (k < count && is_valid_pivot(a(k, k))) ++k;
    return k;
  }
  for (int64_t k = 0; k < a.rows; ++k) {
    for (int64_t j = 0; j < k; ++j) a.subtract_column(k, conjugate_of(a(k, j)), j, k);
    if (!is_valid_pivot(a(k, k))) return k;
    const RealOf<T> root = std::sqrt(std::real(a(k, k)));
    a(k, k) = root;
    for (int64_t i = k + 1; i < a.rows; ++i) a(i, k) /= root;
  }
  return a.rows;
}

/// Replaces `b` with the solution of the triangular system.
template <class T>
void substitute(Matrix<T> a, bool upper, bool unit, const Matrix<T>& b, Scratch<T>& scratch) {
  const int64_t n = a.rows;
  const bool by_lapack = !a.is_tiny() && (unit || !has_extreme_diagonal(a));
  if (by_lapack && !a.is_column_major() && !a.transposed().is_column_major()) a = scratch.copy(a);
  parallel_for(b.columns, std::min(n * n / 4, kGrain), [&](int64_t begin, int64_t end) {
    if (by_lapack) return Lapack<T>::substitute(a, upper, unit, b.column_range(begin, end));
    for (int64_t j = begin; j < end; ++j) {
      for (int64_t step = 0; step < n; ++step) {
        const int64_t i = upper ? n - 1 - step : step;
        T rest = b(i, j);
        for (int64_t k = upper ? i + 1 : 0; k < (upper ? n : i); ++k) rest -= a(i, k) * b(k, j);
        b(i, j) = unit ? rest : rest / a(i, i);
      }
    }
  });
}

double shifted(double x, int64_t exponent) { return std::scalbln(x, exponent); }
std::complex<double> shifted(std::complex<double> z, int64_t exponent) {
  return {shifted(z.real(), exponent), shifted(z.imag(), exponent)};
}

}  // namespace

TensorList kernel(const Lu& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> lu = m.result(0);
    const Matrix<int64_t> order = m.template result<int64_t>(1);
    int* swaps = m.scratch.integers(lu.rows);
    factor_lu(m.operand(0), lu, swaps);
    for (int64_t k = 0; k < lu.rows; ++k) order(k) = k;
    for (int64_t k = 0; k < std::min(lu.rows, lu.columns); ++k) std::swap(order(k), order(swaps[k]));
  });
}

TensorList kernel(const Solve& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> b = m.operand(1);
    const Matrix<T> lu = m.operand(2);
    const Matrix<int64_t> order = m.template operand<int64_t>(3);
    const Matrix<T> x = m.result(0);
    if (p.transposed) {
      const Matrix<T> shuffled = m.scratch.copy(b);
      substitute(lu.transposed(), /*upper=*/false, /*unit=*/false, shuffled, m.scratch);
      substitute(lu.transposed(), /*upper=*/true, /*unit=*/true, shuffled, m.scratch);
      for (int64_t j = 0; j < x.columns; ++j) {
        for (int64_t i = 0; i < x.rows; ++i) x(order(i), j) = shuffled(i, j);
      }
    } else {
      x.assign([&](int64_t i, int64_t j) { return b(order(i), j); });
      substitute(lu, /*upper=*/false, /*unit=*/true, x, m.scratch);
      substitute(lu, /*upper=*/true, /*unit=*/false, x, m.scratch);
    }
  });
}

TensorList kernel(const SolveTriangular& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    m.result(0).assign(m.operand(1));
    substitute(m.operand(0), p.upper, p.unit, m.result(0), m.scratch);
  });
}

TensorList kernel(const Determinant& p, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> lu = m.scratch.matrix(m.operand(0).rows, m.operand(0).columns);
    int* swaps = m.scratch.integers(lu.rows);
    factor_lu(m.operand(0), lu, swaps);
    // The exponent is kept apart, since a partial product can overflow when the whole does not.
    using Wide = std::conditional_t<ComplexNumber<T>, std::complex<double>, double>;
    Wide fraction = 1;
    int64_t exponent = 0;
    const auto tamed = [&](Wide x) {
      const double size = std::abs(x);
      if (!std::isfinite(size) || size == 0 || (size > 0x1p-500 && size < 0x1p500)) return x;
      exponent += std::ilogb(size);
      return shifted(x, -std::ilogb(size));
    };
    for (int k = 0; k < lu.rows; ++k) fraction = tamed(fraction * tamed(swaps[k] == k ? lu(k, k) : -lu(k, k)));
    if (p.log) {
      const double size = std::abs(fraction);
      const Wide sign =
          std::isinf(size) && !ComplexNumber<T> ? std::copysign(1.0, std::real(fraction)) : fraction / size;
      m.result(0)(0) = T(size == 0 ? 0 : sign);
      m.template result<RealOf<T>>(1)(0) = std::log(size) + static_cast<double>(exponent) * std::log(2.0);
    } else {
      m.result(0)(0) = T(exponent == 0 ? fraction : shifted(fraction, exponent));
    }
  });
}

TensorList kernel(const Cholesky& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, []<class T>(const Matrices<T>& m) {
    const Matrix<T> a = m.operand(0);
    const Matrix<T> factor = m.result(0);
    factor.assign([&](int64_t i, int64_t j) { return i >= j ? a(i, j) : 0; });
    for (int64_t k = factor_cholesky(factor); k < a.rows; ++k) factor(k, k) = NAN;
  });
}

}  // namespace lamina::internal::backend
