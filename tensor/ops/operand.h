#pragma once

#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>

#include <initializer_list>
#include <optional>
#include <utility>

namespace lamina {

/// A tensor or a C++ number, where an operation takes either. Passing a temporary tensor lets its memory be reused.
/// In a tree, its tensor is a leaf.
class Operand {
 public:
  Operand(Tensor tensor) : tensor_(std::move(tensor)) {}
  Operand(Scalar scalar) : scalar_(scalar) {}
  template <internal::AnyNumber T>
  Operand(T number) : scalar_(number) {}
  template <internal::Number T>
  Operand(const Fixed<T>& number) : scalar_(*number) {}

  /// The number, or nothing if this is a tensor.
  const std::optional<Scalar>& scalar() const { return scalar_; }
  /// The tensor, which is undefined if this is a number.
  const Tensor& tensor() const { return tensor_; }

  /// As a tensor of `dtype`.
  Tensor to(DType dtype) &&;

 private:
  Tensor tensor_;
  std::optional<Scalar> scalar_;
};

/// The dtype in which `a` and `b` are combined, by PyTorch's rules: tensors with dims outrank 0-d tensors, which
/// outrank numbers, unless the lower rank is of a wider kind (bool, integer, floating, complex).
DType result_type(const Operand& a, const Operand& b);

namespace internal {

DType result_type(std::initializer_list<const Operand*> operands);

/// `dtype`, or the default one if it is neither floating nor complex.
inline DType inexact(DType dtype) { return is_inexact(dtype) ? dtype : default_dtype(); }
inline Tensor inexact(const Tensor& x) { return x.to(inexact(x.dtype())); }

/// The same for an operation that has no meaning for complex numbers, which are refused.
inline DType floating(DType dtype) {
  if (is_complex(dtype)) fail_no_arithmetic(dtype);
  return inexact(dtype);
}
inline Tensor floating(const Tensor& x) { return x.to(floating(x.dtype())); }

/// The dtype of the same kind with float64's precision.
constexpr DType double_precision(DType dtype) { return is_complex(dtype) ? kComplex128 : kFloat64; }

/// Refuses a tensor that is not floating, or not of integers.
void check_floating(const Tensor& x, const char* name = "the input");
void check_integral(const Tensor& x, const char* name);

/// Refuses a tensor that does not have `shape`, or does not broadcast to it.
void check_has_shape(const Tensor& x, const char* name, const Shape& shape);
void check_broadcasts_to(const Tensor& x, const char* name, const Shape& shape);

}  // namespace internal
}  // namespace lamina
