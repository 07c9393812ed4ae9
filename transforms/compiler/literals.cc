#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/transforms/compiler/literals.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace lamina::internal {

bool is_literal(const Tensor& x) {
  constexpr double kLargest = 16;
  if (is_complex(x.dtype()) || x.numel() == 0 || x.numel() > kLongestLiteral || !dense(x).is_sole_owner() ||
      !dense(x).is_contiguous())
    return false;
  return with_stored_type(x.dtype(), [&]<class T> {
    const std::span values(dense(x).data<T>(), x.numel());
    const auto first = static_cast<double>(values[0]);
    if (values.size() == 1) return std::abs(first) <= kLargest && first == std::trunc(first);
    bool counts = first >= 0 && first <= kLongestLiteral && first == std::trunc(first);
    for (size_t i = 0; counts && i < values.size(); ++i)
      counts = static_cast<double>(values[i]) == first + static_cast<double>(i);
    return counts || std::ranges::all_of(values, [](double value) { return value == 0 || value == 1; });
  });
}

}  // namespace lamina::internal
