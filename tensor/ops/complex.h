#pragma once

#include <lamina/tensor/core/tensor.h>

// Complex numbers. A gradient by one is dL/d(real) + i dL/d(imaginary), so that subtracting it descends.

namespace lamina {

/// The parts, and the conjugate. `real` and `conj` leave a real tensor as it is, and `imag` refuses one.
Tensor real(const Tensor& z);
Tensor imag(const Tensor& z);
Tensor conj(const Tensor& z);

/// The argument, from -π to π, and z / |z|. At 0 both are 0, and so are their derivatives.
Tensor angle(const Tensor& z);
Tensor sgn(const Tensor& z);

/// The numbers with these parts, or with this size and argument. The operands broadcast.
Tensor complex(const Tensor& real, const Tensor& imag);
Tensor polar(const Tensor& abs, const Tensor& angle);

/// Between complex numbers and real ones with a last dim of 2, without a copy where the layout allows.
Tensor view_as_real(const Tensor& z);
Tensor view_as_complex(const Tensor& pairs);

/// The inner product of two vectors, with the first conjugated.
Tensor vdot(const Tensor& a, const Tensor& b);

namespace internal {

/// `view_as_real` and `view_as_complex`, unchecked.
Tensor as_pairs(Tensor z);
Tensor from_pairs(Tensor pairs);

/// The real numbers that make up `x`, and the reverse for a tensor of `dtype`. Real tensors stay as they are.
inline Tensor pairs_if_complex(const Tensor& x) { return is_complex(x.dtype()) ? as_pairs(x) : x; }
inline Tensor from_pairs_for(DType dtype, const Tensor& x) { return is_complex(dtype) ? from_pairs(x) : x; }

Tensor modulus(const Tensor& z);

/// |z|², which is smooth at 0.
Tensor squared_size(const Tensor& z);

/// i times the imaginary part.
Tensor imaginary_term(const Tensor& z);

}  // namespace internal
}  // namespace lamina
