#pragma once

#include <lamina/tensor/cpu/linalg/matrix.h>

namespace lamina::internal::backend {

/// LAPACK and BLAS on the calling thread. No matrix may be empty, and those that are written must be column-major.
template <class T>
struct Lapack {
  /// Factors `a` in place. Step k swapped row k with row `swaps[k]`.
  static void lu(Matrix<T> a, int* swaps);
  /// Factors the lower triangle in place, and gives how many pivots were positive.
  static int64_t cholesky(Matrix<T> a);
  /// Leaves R in the upper triangle of `a`.
  static void qr(Matrix<T> a, Matrix<T> q, Scratch<T>& scratch);
  /// Replaces the finite `a` with its eigenvectors if `vectors`, and destroys it otherwise.
  static void eigh(Matrix<T> a, Matrix<RealOf<T>> values, bool vectors, Scratch<T>& scratch);
  /// Destroys the finite `a`.
  static void eig(Matrix<T> a, Matrix<std::complex<RealOf<T>>> values, Matrix<std::complex<RealOf<T>>> vectors,
                  Scratch<T>& scratch);

  /// Destroys the finite `a`. It computes the vectors unless `u` and `v` are empty.
  static void svd(Matrix<T> a, Matrix<RealOf<T>> values, Matrix<T> u, Matrix<T> v, Scratch<T>& scratch);

  /// These read matrices that are column-major or row-major.
  static void substitute(Matrix<T> a, bool upper, bool unit, Matrix<T> b);
  static void multiply(Matrix<T> a, Matrix<T> b, Matrix<T> product);
};

/// `product` = `a` `b`, for square matrices that are column-major or row-major.
template <class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, const Matrix<T>& product) {
  if (!product.is_tiny(kTinyMatrix / 2)) return Lapack<T>::multiply(a, b, product);
  product.assign([&](int64_t i, int64_t j) {
    T total = 0;
    for (int64_t k = 0; k < a.columns; ++k) total += a(i, k) * b(k, j);
    return total;
  });
}

}  // namespace lamina::internal::backend
