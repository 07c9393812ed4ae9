#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/contiguous_data.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>

namespace lamina::internal {

Elements contiguous_elements(const Tensor& x, DType dtype) {
  const Call call("contiguous_data");
  const Tensor plain = read_operand(x);
  check_addressable(plain, dtype);
  const Tensor packed = backend::contiguous(plain);
  return {packed, dense(packed).bytes()};
}

}  // namespace lamina::internal

namespace lamina {

Tensor contiguous(const Tensor& x) {
  const internal::Call call("contiguous");
  Tensor usable = x;
  if (internal::live_wrapper(usable) != nullptr || usable.device() == kMeta) return usable;
  return internal::backend::contiguous(internal::read_operand(usable));
}

}  // namespace lamina
