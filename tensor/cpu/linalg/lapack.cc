#include <cblas.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/blas_guard.h>
#include <lamina/tensor/cpu/linalg/lapack.h>

#include <climits>
#include <tuple>

#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

namespace lamina::internal::backend {
namespace {

/// The routine for elements of type `T`, of those for float and double, and then any for their complex numbers.
template <class T, class... Routines>
auto pick(Routines... routines) {
  constexpr size_t kPair = sizeof...(Routines) == 4 && ComplexNumber<T> ? 2 : 0;
  return std::get<kPair + (std::same_as<RealOf<T>, double> ? 1 : 0)>(std::tuple(routines...));
}

#define LAMINA_LAPACK(name) \
  pick<T>(LAPACKE_s##name##_work, LAPACKE_d##name##_work, LAPACKE_c##name##_work, LAPACKE_z##name##_work)

/// A number as BLAS takes it.
template <class T>
auto factor_for_blas(const T& number) {
  if constexpr (ComplexNumber<T>) {
    return &number;
  } else {
    return number;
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
  const int size = to_int(static_cast<int64_t>(std::nextafter(std::real(wanted), 2 * std::real(wanted))) + 1);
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
  LAMINA_LAPACK(getrf)(LAPACK_COL_MAJOR, x.rows, x.columns, x.data, x.leading, swaps);
  for (int k = 0; k < std::min(x.rows, x.columns); ++k) --swaps[k];
}

template <class T>
int64_t Lapack<T>::cholesky(Matrix<T> a) {
  const BlasGuard guard;
  const Stored x(a);
  const int failed = LAMINA_LAPACK(potrf)(LAPACK_COL_MAJOR, 'L', x.rows, x.data, x.leading);
  return failed == 0 ? a.rows : failed - 1;
}

template <class T>
void Lapack<T>::qr(Matrix<T> a, Matrix<T> q, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  const Stored basis(q);
  const int count = std::min(x.rows, x.columns);
  T* weights = scratch.matrix(count).data;
  with_workspace(scratch, [&](T* work, int size) {
    return LAMINA_LAPACK(geqrf)(LAPACK_COL_MAJOR, x.rows, x.columns, x.data, x.leading, weights, work, size);
  });
  q.column_range(0, count).assign(a);
  with_workspace(scratch, [&](T* work, int size) {
    return pick<T>(LAPACKE_sorgqr_work, LAPACKE_dorgqr_work, LAPACKE_cungqr_work, LAPACKE_zungqr_work)(
        LAPACK_COL_MAJOR, basis.rows, basis.columns, count, basis.data, basis.leading, weights, work, size);
  });
}

template <class T>
void Lapack<T>::eigh(Matrix<T> a, Matrix<RealOf<T>> values, bool vectors, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  if (vectors) check_workspace(a.rows);
  const int integer_count = to_int(3 + 5 * a.rows);
  int* integers = scratch.integers(integer_count);
  with_workspace(scratch, [&](T* work, int size) {
    const char job = vectors ? 'V' : 'N';
    if constexpr (ComplexNumber<T>) {
      const int real_count = to_int(1 + a.rows * (5 + (vectors ? 2 * a.rows : 0)));
      return pick<T>(LAPACKE_cheevd_work, LAPACKE_zheevd_work)(LAPACK_COL_MAJOR, job, 'L', x.rows, x.data, x.leading,
                                                               values.data, work, size, scratch.reals(real_count),
                                                               real_count, integers, integer_count);
    } else {
      return pick<T>(LAPACKE_ssyevd_work, LAPACKE_dsyevd_work)(LAPACK_COL_MAJOR, job, 'L', x.rows, x.data, x.leading,
                                                               values.data, work, size, integers, integer_count);
    }
  });
}

template <class T>
void Lapack<T>::eig(Matrix<T> a, Matrix<std::complex<RealOf<T>>> values, Matrix<std::complex<RealOf<T>>> vectors,
                    Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  RealOf<T>* parts = scratch.reals(2 * a.rows);
  if constexpr (ComplexNumber<T>) {
    with_workspace(scratch, [&](T* work, int size) {
      return LAMINA_LAPACK(geev)(LAPACK_COL_MAJOR, 'N', 'V', x.rows, x.data, x.leading, values.data, nullptr, 1,
                                 vectors.data, x.rows, work, size, parts);
    });
  } else {
    const Matrix<T> packed = scratch.matrix(a.rows, a.rows);
    with_workspace(scratch, [&](T* work, int size) {
      return LAMINA_LAPACK(geev)(LAPACK_COL_MAJOR, 'N', 'V', x.rows, x.data, x.leading, parts, parts + a.rows, nullptr,
                                 1, packed.data, x.rows, work, size);
    });
    values.assign([&](int64_t i, int64_t /*j*/) { return std::complex(parts[i], parts[a.rows + i]); });
    // Two columns hold the parts of the first vector of a conjugate pair.
    vectors.assign([&](int64_t i, int64_t j) -> std::complex<T> {
      if (values(j).imag() == 0) return packed(i, j);
      return values(j).imag() > 0 ? std::complex(packed(i, j), packed(i, j + 1))
                                  : std::complex(packed(i, j - 1), -packed(i, j));
    });
  }
}

template <class T>
void Lapack<T>::svd(Matrix<T> a, Matrix<RealOf<T>> values, Matrix<T> u, Matrix<T> v, Scratch<T>& scratch) {
  const BlasGuard guard;
  const Stored x(a);
  const bool full = u.columns > values.rows || v.columns > values.rows;
  const char job = u.rows == 0 ? 'N' : (full ? 'A' : 'S');
  if (job != 'N') check_workspace(values.rows);
  const Matrix<T> vh = scratch.matrix(v.columns, v.rows);
  int* integers = scratch.integers(8 * values.rows);
  with_workspace(scratch, [&](T* work, int size) {
    const auto run = [&](auto... spaces) {
      return LAMINA_LAPACK(gesdd)(LAPACK_COL_MAJOR, job, x.rows, x.columns, x.data, x.leading, values.data, u.data,
                                  Stored(u).leading, vh.data, Stored(vh).leading, work, size, spaces...);
    };
    if constexpr (ComplexNumber<T>) {
      return run(scratch.reals(values.rows * (job == 'N' ? 7 : 5 * values.rows + 2 * a.rows + 7)), integers);
    } else {
      return run(integers);
    }
  });
  v.assign([&](int64_t i, int64_t j) { return conjugate_of(vh(j, i)); });
}

template <class T>
void Lapack<T>::substitute(Matrix<T> a, bool upper, bool unit, Matrix<T> b) {
  const BlasGuard guard;
  const Stored triangle(a);
  const Stored x(b);
  const CBLAS_UPLO stored_part = upper == a.is_column_major() ? CblasUpper : CblasLower;
  pick<T>(cblas_strsm, cblas_dtrsm, cblas_ctrsm, cblas_ztrsm)(
      CblasColMajor, CblasLeft, stored_part, triangle.transpose, unit ? CblasUnit : CblasNonUnit, x.rows, x.columns,
      factor_for_blas(T(1)), triangle.data, triangle.leading, x.data, x.leading);
}

template <class T>
void Lapack<T>::multiply(Matrix<T> a, Matrix<T> b, Matrix<T> product) {
  const BlasGuard guard;
  const Stored left(a);
  const Stored right(b);
  const Stored out(product);
  pick<T>(cblas_sgemm, cblas_dgemm, cblas_cgemm, cblas_zgemm)(
      CblasColMajor, left.transpose, right.transpose, out.rows, out.columns, left.columns, factor_for_blas(T(1)),
      left.data, left.leading, right.data, right.leading, factor_for_blas(T(0)), out.data, out.leading);
}

template struct Lapack<float>;
template struct Lapack<double>;
template struct Lapack<std::complex<float>>;
template struct Lapack<std::complex<double>>;
#undef LAMINA_LAPACK

}  // namespace lamina::internal::backend
