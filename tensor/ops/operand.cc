#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/shape.h>

#include <array>

namespace lamina {

using namespace internal;

namespace {

/// A floating or complex number has the default precision, whatever its C++ type.
DType dtype_for_number(Scalar number) {
  if (number.dtype() == kFloat64) return default_dtype();
  return number.dtype() == kComplex128 ? complex_dtype(default_dtype()) : number.dtype();
}

}  // namespace

Tensor Tensor::to(DType dtype) const {
  const Call call("to");
  if (dtype == this->dtype()) return *this;
  if (is_complex(this->dtype())) {
    if (dtype == kBool) return ne(*this, 0);
    if (!is_complex(dtype))
      fail("converting ", this->dtype(), " to ", dtype, " would drop the imaginary part. Use real or abs.");
    return from_pairs(as_pairs(*this).to(real_dtype(dtype)));
  }
  if (!is_complex(dtype)) return apply_primitive(Cast{dtype}, *this);
  return from_pairs(apply_primitive(Assemble{dim(), 2, {Range{0, 1}}}, unsqueeze(to(real_dtype(dtype)), -1)));
}

Tensor Operand::to(DType dtype) && {
  if (scalar_) return backend::filled({}, *scalar_, dtype);
  return tensor_.dtype() == dtype ? std::move(tensor_) : tensor_.to(dtype);
}

DType result_type(const Operand& a, const Operand& b) {
  const Call call("result_type");
  return internal::result_type({&a, &b});
}

namespace internal {

DType result_type(std::initializer_list<const Operand*> operands) {
  // The widest dtype among tensors with dims, 0-d tensors and numbers. Bool, the narrowest, stands for none.
  std::array widest = {kBool, kBool, kBool};
  for (const Operand* operand : operands) {
    if (const std::optional<Scalar>& scalar = operand->scalar()) {
      widest[2] = promote_types(widest[2], dtype_for_number(*scalar));
    } else {
      DType& slot = widest[operand->tensor().dim() == 0 ? 1 : 0];
      slot = promote_types(slot, operand->tensor().dtype());
    }
  }
  const DType chosen = *std::ranges::max_element(widest, {}, kind_of);
  // A complex number takes its precision from a floating tensor that outranks it.
  return is_complex(chosen) ? complex_dtype(*std::ranges::find_if(widest, is_inexact)) : chosen;
}

void check_floating(const Tensor& x, const char* name) {
  if (is_complex(x.dtype())) fail_no_arithmetic(x.dtype());
  if (!is_floating_point(x.dtype()))
    fail(name, " must be floating, but is ", x.dtype(), ". Convert it with to(kFloat32).");
}

void check_integral(const Tensor& x, const char* name) {
  if (is_inexact(x.dtype()) || x.dtype() == kBool)
    fail(name, " must hold integers, but is ", x.dtype(), ". Make it as kInt64, or convert it with to(kInt64).");
}

void check_has_shape(const Tensor& x, const char* name, const Shape& shape) {
  if (x.shape() != shape) fail(name, " needs shape ", shape, ", but has ", x.shape(), ".");
}

void check_broadcasts_to(const Tensor& x, const char* name, const Shape& shape) {
  if (broadcast_shapes(shape, x.shape()) != shape) {
    fail(name, " has shape ", x.shape(), ", which does not broadcast to ", shape, ".");
  }
}

}  // namespace internal
}  // namespace lamina
