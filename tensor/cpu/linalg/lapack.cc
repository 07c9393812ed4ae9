#include <cblas.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/blas_guard.h>
#include <lamina/tensor/cpu/linalg/lapack.h>
#include <lapacke.h>

#include <climits>

namespace lamina::internal::backend {
namespace {

/// The routine for elements of type `T`.
template <class T>
auto pick(auto for_float, auto for_double) {
  if constexpr (std::same_as<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

int to_int(int64_t size) {
  if (size > INT_MAX) fail(Cause::kOutOfRange, "the matrix is too large for LAPACK, whose sizes have 32 bits.");
  return static_cast<int>(size);
}

/// A matrix as BLAS takes it.
template <class T>
struct Stored {
  explicit Stored(const Matrix<T>& a)
      : data(a.data),
        rows(to_int(a.rows)),
        columns(to_int(a.columns)),
        transpose(a.is_column_major() ? CblasNoTrans : CblasTrans),
        leading(to_int(std::max<int64_t>(a.is_column_major() ? a.column_stride : a.row_stride, 1))) {}

  T* data;
  int rows;
  int columns;
  CBLAS_TRANSPOSE transpose;
  int leading;
};

/// Calls `routine(work, size)` to ask for the size of its workspace, and then to run.
template <class T, class Routine>
void with_workspace(Scratch<T>& scratch, const Routine& routine) {
  T wanted = 0;
  routine(&wanted, -1);
  // The answer is a `T`, which may have been rounded down.
  const int size = to_int(static_cast<int64_t>(std::nextafter(wanted, 2 * wanted)) + 1);
  if (const int info = routine(scratch.matrix(size).data, size); info != 0) {
    fail(Cause::kFailedPrecondition, "the factorisation did not converge (LAPACK's code is ", info, ").");
  }
}

/// Divide and conquer needs a workspace of a few times `size` squared, which LAPACK would count with overflow.
void check_workspace(int64_t size) { to_int(size * (5 * size + 8)); }

}  // namespace

template <class T>
void Lapack<T>::lu(Matrix<T> a, int* swaps) {
  const BlasGuard guard;
  const Stored x(a);
  pick<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work)(LAPACK_COL_MAJOR, x.rows, x.columns, x.data, x.leading, swaps);
  for (int k = 0; k < x.rows; ++k) --swaps[k];
}

template <class T>
bool Lapack<T>::cholesky(Matrix<T> a) {
  const BlasGuard guard;
  const Stored x(a);
  return pick<T>(LAPACKE_spotrf_work, LAPACKE_dpotrf_work)(LAPACK_COL_MAJOR, 'L', x.rows, x.data, x.leading) == 0;
}

template <class T>
void Lapack<T>::qr(Matrix<T> a, Matrix<T> q, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  const Stored basis(q);
  const int count = std::min(x.rows, x.columns);
  T* weights = scratch.matrix(count).data;
  with_workspace(scratch, [&](T* work, int size) {
    return pick<T>(LAPACKE_sgeqrf_work, LAPACKE_dgeqrf_work)(LAPACK_COL_MAJOR, x.rows, x.columns, x.data, x.leading,
                                                             weights, work, size);
  });
  q.column_range(0, count).assign(a);
  with_workspace(scratch, [&](T* work, int size) {
    return pick<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work)(LAPACK_COL_MAJOR, basis.rows, basis.columns, count,
                                                             basis.data, basis.leading, weights, work, size);
  });
}

template <class T>
void Lapack<T>::eigh(Matrix<T> a, Matrix<T> values, bool vectors, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  if (vectors) check_workspace(a.rows);
  const int integer_count = to_int(3 + 5 * a.rows);
  int* integers = scratch.integers(integer_count);
  with_workspace(scratch, [&](T* work, int size) {
    return pick<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work)(LAPACK_COL_MAJOR, vectors ? 'V' : 'N', 'L', x.rows, x.data,
                                                             x.leading, values.data, work, size, integers,
                                                             integer_count);
  });
}

template <class T>
void Lapack<T>::svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> v, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  const bool full = u.columns > values.rows || v.columns > values.rows;
  const char job = u.rows == 0 ? 'N' : (full ? 'A' : 'S');
  if (job != 'N') check_workspace(values.rows);
  const Matrix<T> vh = scratch.matrix(v.columns, v.rows);
  int* integers = scratch.integers(8 * values.rows);
  with_workspace(scratch, [&](T* work, int size) {
    return pick<T>(LAPACKE_sgesdd_work, LAPACKE_dgesdd_work)(LAPACK_COL_MAJOR, job, x.rows, x.columns, x.data,
                                                             x.leading, values.data, u.data, Stored(u).leading, vh.data,
                                                             Stored(vh).leading, work, size, integers);
  });
  v.assign(vh.transposed());
}

template <class T>
void Lapack<T>::substitute(Matrix<T> a, bool upper, bool unit, Matrix<T> b) {
  const BlasGuard guard;
  const Stored triangle(a);
  const Stored x(b);
  const CBLAS_UPLO stored_part = upper == a.is_column_major() ? CblasUpper : CblasLower;
  pick<T>(cblas_strsm, cblas_dtrsm)(CblasColMajor, CblasLeft, stored_part, triangle.transpose,
                                    unit ? CblasUnit : CblasNonUnit, x.rows, x.columns, 1, triangle.data,
                                    triangle.leading, x.data, x.leading);
}

template <class T>
void Lapack<T>::multiply(Matrix<T> a, Matrix<T> b, Matrix<T> product) {
  const BlasGuard guard;
  const Stored left(a);
  const Stored right(b);
  const Stored out(product);
  pick<T>(cblas_sgemm, cblas_dgemm)(CblasColMajor, left.transpose, right.transpose, out.rows, out.columns, left.columns,
                                    1, left.data, left.leading, right.data, right.leading, 0, out.data, out.leading);
}

template struct Lapack<float>;
template struct Lapack<double>;

}  // namespace lamina::internal::backend
