#pragma once

#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/half.h>

#include <complex>

namespace lamina::internal {

/// The type of the parts of a complex element, or a real one's own.
template <class T>
using RealOf = decltype(std::real(T()));

/// `std::conj`, which keeps a real number real.
template <class T>
T conjugate_of(T x) {
  if constexpr (ComplexNumber<T>) return std::conj(x);
  return x;
}

/// Calls `body.template operator()<T>()` with the element type of a complex dtype.
template <class Body>
decltype(auto) with_complex_type(DType dtype, Body&& body) {
  return with_float_type(real_dtype(dtype), [&]<class T> { return body.template operator()<std::complex<T>>(); });
}

/// The same for one that is complex, float32 or float64.
template <class Body>
decltype(auto) with_inexact_type(DType dtype, Body&& body) {
  return is_complex(dtype) ? with_complex_type(dtype, body) : with_float_type(dtype, body);
}

/// The same for any dtype at all, for code that only moves or converts elements.
template <class Body>
decltype(auto) with_any_type(DType dtype, Body&& body) {
  return is_complex(dtype) ? with_complex_type(dtype, body) : with_stored_type(dtype, body);
}

}  // namespace lamina::internal
