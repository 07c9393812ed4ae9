#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/sparse/coloring.h>

namespace lamina::internal {

/// Computes the entries of a Jacobian from one product for each colour.
class Compression {
 public:
  explicit Compression(const Coloring& coloring);

  int64_t num_colors() const { return column_count_ + row_count_; }

  /// `f` takes and gives vectors.
  Tensor entries(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x) const;

 private:
  int64_t column_count_, row_count_;
  Tensor column_colors_, row_colors_, places_;
};

/// The Jacobian of `f` at `x` times `v`, or its transpose times `v`.
Tensor jacobian_times(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x, const Tensor& v,
                      bool transposed = false);

}  // namespace lamina::internal
