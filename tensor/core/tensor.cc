#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/tensor.h>

namespace lamina {

int64_t Tensor::size(Dim dim) const {
  const internal::Call call("size");
  if (this->dim() == 0) internal::fail(internal::Cause::kOutOfRange, "a 0-d tensor has no dim ", dim, ".");
  return shape()[internal::resolve_dim(dim, this->dim())];
}

namespace internal {
void fail_undefined_tensor() { fail("got an undefined tensor: one that was default-constructed or moved from."); }

}  // namespace internal
}  // namespace lamina
