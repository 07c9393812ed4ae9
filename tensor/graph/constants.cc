#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/graph/constants.h>

#include <lamina/tensor/core/interpreter.h>
#include <cstring>
#include <span>

namespace lamina::internal {

std::optional<double> uniform_value(const Tensor& x) {
  if (!x.defined() || x.device() == kMeta || is_complex(x.dtype()) || stored_part(x).numel() != 1) return std::nullopt;
  return with_stored_type(x.dtype(), [&]<class T> { return static_cast<double>(*dense(x).data<T>()); });
}

bool same_elements(const Tensor& a, const Tensor& b) {
  if (is_same_tensor(a, b)) return true;
  if (wrapper_of(a) != nullptr || wrapper_of(b) != nullptr || a.shape() != b.shape() || a.dtype() != b.dtype())
    return false;
  if (a.device() == kMeta || b.device() == kMeta) return a.device() == b.device();
  const auto same_bytes = [](const Tensor& x, const Tensor& y) {
    return std::memcmp(dense(x).bytes(), dense(y).bytes(), x.numel() * element_size(x.dtype())) == 0;
  };
  if (a.numel() <= 1) return a.numel() == 0 || same_bytes(a, b);
  const Tensor first = stored_part(a);
  const Tensor second = stored_part(b);
  return first.shape() == second.shape() && same_bytes(backend::contiguous(first), backend::contiguous(second));
}

}  // namespace lamina::internal
