#pragma once

#include <lamina/tensor/core/complex.h>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

// One matrix of a batch, as the kernels of linear algebra see it.
namespace lamina::internal::backend {

/// Up to this size, plain loops finish before LAPACK has checked its arguments and found its buffers.
inline constexpr int64_t kTinyMatrix = 16;

/// A strided view. A vector is one column.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 1;
  int64_t column_stride = 0;

  T& operator()(int64_t i, int64_t j = 0) const { return data[i * row_stride + j * column_stride]; }

  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix column_range(int64_t begin, int64_t end) const {
    return {data + begin * column_stride, rows, end - begin, row_stride, column_stride};
  }

  bool is_column_major() const { return row_stride == 1 && column_stride >= rows; }
  /// Empty matrices count as tiny, since LAPACK rejects them.
  bool is_tiny(int64_t limit = kTinyMatrix) const { return std::max(rows, columns) <= limit || rows * columns == 0; }

  /// Sets each element to `element(i, j)`.
  template <class Element>
  void assign(const Element& element) const {
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) (*this)(i, j) = element(i, j);
    }
  }
  void fill(T value) const {
    assign([=](int64_t /*i*/, int64_t /*j*/) { return value; });
  }
  void fill_with_nan() const { fill(T(1) * std::numeric_limits<RealOf<T>>::quiet_NaN()); }
  void set_identity() const {
    assign([](int64_t i, int64_t j) { return static_cast<T>(i == j); });
  }

  void swap_columns(int64_t p, int64_t q) const {
    for (int64_t i = 0; i < rows; ++i) std::swap((*this)(i, p), (*this)(i, q));
  }
  void scale_column(int64_t j, T factor) const {
    for (int64_t i = 0; i < rows; ++i) (*this)(i, j) *= factor;
  }
  /// Subtracts `factor` times column `source` from column `target`, from row `first` down.
  void subtract_column(int64_t target, T factor, int64_t source, int64_t first = 0) const {
    for (int64_t i = first; i < rows; ++i) (*this)(i, target) -= factor * (*this)(i, source);
  }

  /// The largest size of an element, or NaN if one is not finite.
  RealOf<T> largest() const {
    RealOf<T> result = 0;
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        const RealOf<T> size = std::abs((*this)(i, j));
        if (!std::isfinite(size)) return NAN;
        result = std::max(result, size);
      }
    }
    return result;
  }
  bool is_finite() const { return !std::isnan(largest()); }
};

/// One thread's temporary memory, which each matrix of a batch takes over from the one before.
template <class T>
class Scratch {
 public:
  /// A column-major matrix with arbitrary contents, valid until `reset`.
  Matrix<T> matrix(int64_t rows, int64_t columns = 1) {
    if (used_ == buffers_.size()) buffers_.emplace_back();
    std::vector<T>& buffer = buffers_[used_++];
    buffer.resize(std::max<int64_t>(rows * columns, 1));
    return {buffer.data(), rows, columns, 1, rows};
  }

  Matrix<T> copy(const Matrix<T>& source) {
    const Matrix<T> result = matrix(source.rows, source.columns);
    result.assign(source);
    return result;
  }

  /// Valid until the next call.
  RealOf<T>* reals(int64_t count) {
    reals_.resize(count);
    return reals_.data();
  }
  int* integers(int64_t count) {
    integers_.resize(count);
    return integers_.data();
  }

  void reset() { used_ = 0; }

 private:
  std::vector<std::vector<T>> buffers_;
  size_t used_ = 0;
  std::vector<int> integers_;
  std::vector<RealOf<T>> reals_;
};

}  // namespace lamina::internal::backend
