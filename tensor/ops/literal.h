#pragma once

#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace lamina {

/// A number, or braces around literals of one shape: `2.0`, `{1, 2}`, `{{2.0, 1}, {1, 3}}`.
class TensorLiteral {
 public:
  template <internal::Number T>
  TensorLiteral(T value) : values_{Scalar(value)}, dtype_(std::same_as<T, float> ? kFloat32 : Scalar(value).dtype()) {}
  template <internal::ComplexNumber T>
  TensorLiteral(T value) : values_{Scalar(value)}, dtype_(internal::dtype_of<T>()) {}
  TensorLiteral(std::initializer_list<TensorLiteral> items);

 private:
  friend Tensor tensor(const TensorLiteral& literal, std::optional<DType> dtype);

  std::vector<Scalar> values_;
  Shape shape_;
  DType dtype_ = kBool;
};

/// A tensor of the given numbers. By default it has the dtype of the widest: `double` is float64, `float` is float32,
/// and integers are int64.
Tensor tensor(const TensorLiteral& literal, std::optional<DType> dtype = {});

namespace internal {

/// A new row-major tensor of `count` elements for the caller to write.
std::pair<Tensor, void*> tensor_to_fill(const Shape& shape, DType dtype, size_t count);

void check_is_int64(const char* call, Scalar value);

}  // namespace internal

/// A copy of `values`, in row-major order. `bool`, `uint8_t`, `int32_t`, `float`, `double` and their `std::complex`
/// keep their type, and other integers become int64.
template <internal::AnyNumber T>
Tensor tensor(const std::vector<T>& values, const Shape& shape) {
  auto [result, data] = internal::tensor_to_fill(shape, internal::dtype_of<T>(), values.size());
  if constexpr (std::unsigned_integral<T> && sizeof(T) == sizeof(int64_t)) {
    if (!values.empty()) internal::check_is_int64("tensor", std::ranges::max(values));
  }
  std::copy(values.begin(), values.end(), static_cast<internal::ElementFor<T>*>(data));
  return std::move(result);
}

/// A copy of `values` as a vector.
template <internal::AnyNumber T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, Shape{values.size()});
}

}  // namespace lamina
