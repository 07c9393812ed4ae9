#pragma once

#include <lamina/tensor/core/by_name.h>
#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/sorting.h>

#include <optional>

// Pooling of one image [channels, ...] or a batch of them. Sizes have an entry for each spatial dim, or one for all.
namespace lamina {

struct MaxPoolOptions {
  LAMINA_BY_NAME(Shape);
  Shape stride{};  ///< By default, the kernel's size.
  Shape padding = 0;
  Shape dilation = 1;
  bool ceil_mode = false;  ///< Whether a last window may hang over the end.
  LAMINA_FIELDS(stride, padding, dilation, ceil_mode);
};

/// The largest element of each window. The first wins a tie, and NaN always wins.
Tensor max_pool1d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool2d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
Tensor max_pool3d(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});

/// The same, with each element's row-major position in its channel.
ValuesAndIndices max_pool1d_with_indices(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
ValuesAndIndices max_pool2d_with_indices(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});
ValuesAndIndices max_pool3d_with_indices(const Tensor& x, const Shape& kernel_size, const MaxPoolOptions& options = {});

struct AvgPoolOptions {
  LAMINA_BY_NAME(Shape);
  Shape stride{};  ///< By default, the kernel's size.
  Shape padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<int64_t> divisor_override{};
  LAMINA_FIELDS(stride, padding, ceil_mode, count_include_pad, divisor_override);
};

/// The average of each window.
Tensor avg_pool1d(const Tensor& x, const Shape& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool2d(const Tensor& x, const Shape& kernel_size, const AvgPoolOptions& options = {});
Tensor avg_pool3d(const Tensor& x, const Shape& kernel_size, const AvgPoolOptions& options = {});

/// Averages over windows that are chosen to give `output_size`.
Tensor adaptive_avg_pool1d(const Tensor& x, const Shape& output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, const Shape& output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, const Shape& output_size);

}  // namespace lamina
