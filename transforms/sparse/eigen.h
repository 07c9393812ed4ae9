#pragma once

#include <lamina/tensor/exchange/eigen.h>
#include <lamina/transforms/sparse/sparse_matrix.h>

#include <utility>

#include <Eigen/SparseCore>

// Shares a sparse matrix with Eigen 3.4 or later, which a program that includes this must find for itself.
namespace lamina {

/// An `Eigen::Map` of a sparse matrix, which keeps its memory alive.
template <class Element>
class EigenSparseView : public Eigen::Map<const Eigen::SparseMatrix<Element, Eigen::RowMajor, int32_t>> {
 private:
  template <class E>
  friend EigenSparseView<E> to_eigen(const SparseMatrix& matrix);

  explicit EigenSparseView(SparseMatrix plain)
      : Eigen::Map<const Eigen::SparseMatrix<Element, Eigen::RowMajor, int32_t>>(
            plain.num_rows(), plain.num_columns, plain.values.numel(),
            internal::dense(plain.row_offsets).data<int32_t>(), internal::dense(plain.columns).data<int32_t>(),
            internal::dense(plain.values).template data<Element>()),
        owner_(std::move(plain)) {}

  SparseMatrix owner_;
};

/// `to_eigen<double>(matrix)`, to read. Contiguous tensors, such as `sparse_jacobian` gives, are not copied.
template <class Element>
EigenSparseView<Element> to_eigen(const SparseMatrix& matrix) {
  const internal::Call call("to_eigen");
  internal::pattern_of(matrix);
  if (matrix.values.shape() != matrix.columns.shape())
    internal::fail("values has shape ", matrix.values.shape(), ", but columns ", matrix.columns.shape(), ".");
  const auto plain = [](const Tensor& x) { return contiguous(internal::read_operand(x)); };
  SparseMatrix owner{plain(matrix.row_offsets), plain(matrix.columns), plain(matrix.values), matrix.num_columns};
  internal::check_addressable(owner.values, internal::element_dtype<Element>());
  return EigenSparseView<Element>(std::move(owner));
}

}  // namespace lamina
