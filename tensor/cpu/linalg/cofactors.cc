// Derivatives of the determinant. In bases that make the matrix diagonal, each is a short sum of products, which is as
// accurate at a singular matrix as at any other.
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/cpu/linalg/lapack.h>
#include <lamina/tensor/cpu/linalg/matrix_batch.h>

namespace lamina::internal::backend {
namespace {

/// The position of the largest element from row and column `first` on.
template <class T>
std::pair<int64_t, int64_t> find_pivot(const Matrix<T>& a, int64_t first) {
  std::pair position(first, first);
  RealOf<T> largest = 0;
  for (int64_t j = first; j < a.columns; ++j) {
    for (int64_t i = first; i < a.rows; ++i) {
      if (std::abs(a(i, j)) <= largest) continue;
      largest = std::abs(a(i, j));
      position = {i, j};
    }
  }
  return position;
}

/// det(diag(d) + E) is the sum, over sets S of indices, of det(E within S) times the d outside S. So a derivative of
/// order k comes from the sets of k indices alone.
template <class T>
class DiagonalCofactors {
 public:
  DiagonalCofactors(Matrix<T> d, std::span<const Matrix<T>> directions, Matrix<T> out)
      : d_(d), directions_(directions), out_(out) {
    products_from_.resize(d.rows + 1, Wide(1));
    for (int64_t i = d.rows - 1; i >= 0; --i) products_from_[i] = Wide(d(i)) * products_from_[i + 1];
  }

  void compute() {
    out_.fill(0);
    extend_set(0, 1);
  }

 private:
  // For its range: the d descend, so partial products can overflow when the whole does not.
  using Wide = std::conditional_t<ComplexNumber<T>, std::complex<long double>, long double>;

  /// Visits each way to complete the set with indices from `first` on.
  void extend_set(int64_t first, Wide weight) {
    if (set_.size() > directions_.size()) return expand_minor(0, 0, 0, static_cast<T>(weight * products_from_[first]));
    for (int64_t i = first; i < d_.rows; weight *= d_(i++)) {
      set_.push_back(i);
      extend_set(i + 1, weight);
      set_.pop_back();
    }
  }

  /// Laplace's expansion: each direction takes a row and a column of the set, and the gradient takes those left over.
  void expand_minor(size_t direction, uint32_t taken_rows, uint32_t taken_columns, T product) {
    for (size_t i = 0; i < set_.size(); ++i) {
      if ((taken_rows >> i & 1) != 0) continue;
      T term = std::exchange(product, -product);
      for (size_t j = 0; j < set_.size(); ++j) {
        if ((taken_columns >> j & 1) != 0) continue;
        if (direction == directions_.size()) {
          out_(set_[i], set_[j]) += term;
        } else {
          const T element = directions_[direction](set_[i], set_[j]);
          expand_minor(direction + 1, taken_rows | 1U << i, taken_columns | 1U << j, term * element);
        }
        term = -term;
      }
    }
  }

  Matrix<T> d_;
  std::span<const Matrix<T>> directions_;
  Matrix<T> out_;
  SmallVector<Wide, kTinyMatrix + 1> products_from_;
  SmallVector<int64_t, 4> set_;
};

}  // namespace

TensorList kernel(const Diagonalize& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, []<class T>(const Matrices<T>& m) {
    const Matrix<T> a = m.scratch.copy(m.operand(0));
    const Matrix<T> left = m.result(0);
    const Matrix<T> d = m.result(1);
    const Matrix<T> right = m.result(2);
    left.set_identity();
    right.set_identity();
    if (!a.is_finite()) return d.fill_with_nan();
    for (int64_t k = 0; k < a.rows; ++k) {
      const auto [row, column] = find_pivot(a, k);
      a.transposed().swap_columns(k, row);
      left.swap_columns(k, row);
      a.swap_columns(k, column);
      right.swap_columns(k, column);
      const T pivot = a(k, k);
      for (int64_t j = k + 1; j < a.rows && pivot != T(0); ++j) {
        left.subtract_column(j, a(j, k) / pivot, k);
        right.subtract_column(j, a(k, j) / pivot, k);
        a.subtract_column(j, a(k, j) / pivot, k, k + 1);
      }
      const T sign = (row == k) == (column == k) ? 1 : -1;
      left.scale_column(k, sign);
      d(k) = sign * pivot;
    }
  });
}

TensorList kernel(const Cofactors& /*p*/, std::span<Tensor> operands, ResultTypes&& results) {
  return map_matrices(operands, results, [&]<class T>(const Matrices<T>& m) {
    const Matrix<T> left = m.scratch.copy(m.operand(1));
    const Matrix<T> right = m.scratch.copy(m.operand(3));
    const Matrix<T> half = m.scratch.matrix(left.rows, left.rows);
    const Matrix<T> out = m.result(0);
    SmallVector<Matrix<T>, 2> directions;
    for (size_t i = Cofactors::kFirstDirection; i < operands.size(); ++i) {
      directions.push_back(m.scratch.copy(m.operand(i)));
      multiply(left.transposed(), directions.back(), half);
      multiply(half, right, directions.back());
    }
    DiagonalCofactors<T>(m.operand(2), directions, out).compute();
    multiply(left, out, half);
    multiply(half, right.transposed(), out);
  });
}

}  // namespace lamina::internal::backend
