#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/transforms/compile/constants.h>

#include <cmath>
#include <span>

namespace lamina::internal {

bool is_literal(const Tensor& x) {
  constexpr int64_t kLongest = 256;
  constexpr double kLargest = 16;
  if (x.numel() == 0 || x.numel() > kLongest || !dense(x).is_sole_owner() || !dense(x).is_contiguous()) return false;
  return with_type(x.dtype(), [&]<class T> {
    const std::span values(dense(x).data<T>(), x.numel());
    const auto first = static_cast<double>(values[0]);
    if (values.size() == 1) return std::abs(first) <= kLargest && first == std::trunc(first);
    bool counts = first >= 0 && first <= kLongest && first == std::trunc(first);
    for (size_t i = 0; counts && i < values.size(); ++i)
      counts = static_cast<double>(values[i]) == first + static_cast<double>(i);
    return counts || std::ranges::all_of(values, [](T value) { return value == T{0} || value == T{1}; });
  });
}

Tensor stored_part(const Tensor& x) {
  Shape shape = x.shape();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (dense(x).strides()[dim] == 0) shape[dim] = std::min<int64_t>(shape[dim], 1);
  }
  return dense(x).view(shape, dense(x).strides());
}

std::optional<double> uniform_value(const Tensor& x) {
  if (!x.defined() || stored_part(x).numel() != 1) return std::nullopt;
  return with_type(x.dtype(), [&]<class T> { return static_cast<double>(*dense(x).data<T>()); });
}

}  // namespace lamina::internal
