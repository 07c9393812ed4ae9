#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/io/types.h>

#include <string>
#include <string_view>

// Gets from tensors to the bytes that are saved.
namespace lamina::internal::io {

/// The `plain_value` of each tensor. One that has none is named.
NamedTensors plain_values(NamedTensors tensors);

/// The elements of a plain tensor in row-major order, copied only if they are not so already.
class RowMajorBytes {
 public:
  explicit RowMajorBytes(const Tensor& plain);

  std::string_view view() const;

 private:
  Tensor packed_;
};

/// A plain tensor as a .npy file. NumPy lacks bfloat16, so that is saved as float32, which holds it exactly.
struct NpyBytes {
  explicit NpyBytes(const Tensor& plain);

  std::string header;
  RowMajorBytes elements;

 private:
  NpyBytes(const Tensor& plain, DType dtype);
};

}  // namespace lamina::internal::io
