#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/operand.h>

#include <array>

namespace lamina {

using namespace internal;

Tensor Tensor::to(DType dtype) const {
  const Call call("to");
  return dtype == this->dtype() ? *this : apply_primitive(Cast{dtype}, *this);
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
      widest[2] = promote_types(widest[2], scalar->dtype() == kFloat64 ? kFloat32 : scalar->dtype());
    } else {
      DType& slot = widest[operand->tensor().dim() == 0 ? 1 : 0];
      slot = promote_types(slot, operand->tensor().dtype());
    }
  }
  return *std::ranges::max_element(widest, {}, kind_of);
}

void check_floating(const Tensor& x, const char* name) {
  if (!is_floating_point(x.dtype()))
    fail(name, " must be floating, but is ", x.dtype(), ". Convert it with to(kFloat32).");
}

void check_integral(const Tensor& x, const char* name) {
  if (is_floating_point(x.dtype()) || x.dtype() == kBool)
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
