#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/npy_header.h>
#include <lamina/tensor/io/saved_values.h>

namespace lamina::internal::io {

NamedTensors plain_values(NamedTensors tensors) {
  for (auto& entry : tensors) entry.second = about_entry(entry.first, [&] { return plain_value(entry.second); });
  return tensors;
}

RowMajorBytes::RowMajorBytes(const Tensor& plain) : packed_(backend::contiguous(plain)) {}

std::string_view RowMajorBytes::view() const {
  return {dense(packed_).data<char>(), packed_.numel() * element_size(packed_.dtype())};
}

NpyBytes::NpyBytes(const Tensor& plain) : NpyBytes(plain, plain.dtype() == kBFloat16 ? kFloat32 : plain.dtype()) {}

NpyBytes::NpyBytes(const Tensor& plain, DType dtype)
    : header(npy_header(shape_only(plain.shape(), dtype))), elements(backend::contiguous(plain, dtype)) {}

}  // namespace lamina::internal::io
