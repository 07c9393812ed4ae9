#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/io/source.h>
#include <lamina/tensor/io/stored_tensor.h>

#include <string>

namespace lamina::internal::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Reads up to the first element, and checks that exactly the elements remain, if their dtype can be loaded.
StoredTensor read_npy_header(Source& source);

/// All that comes before the row-major elements of `x`.
std::string npy_header(const Tensor& x);

}  // namespace lamina::internal::io
