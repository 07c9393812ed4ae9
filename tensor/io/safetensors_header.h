#pragma once

#include <lamina/tensor/io/source.h>
#include <lamina/tensor/io/stored_tensor.h>
#include <lamina/tensor/io/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace lamina::internal::io {

struct SafetensorsEntry {
  std::string name;
  StoredTensor stored;
  uint64_t offset;  ///< From the end of the header.
  uint64_t bytes;
};

struct SafetensorsHeader {
  std::vector<SafetensorsEntry> entries;  ///< In the order of their elements, which follow one another without gaps.
  Metadata metadata;
};

/// Reads up to the first element, and checks that exactly the elements remain.
SafetensorsHeader read_safetensors_header(Source& source);

/// A header for `tensors`, in an order that aligns the elements of each.
SafetensorsHeader lay_out_safetensors(const NamedTensors& tensors, const Metadata& metadata);

/// All that comes before the first element.
std::string to_bytes(const SafetensorsHeader& header);

}  // namespace lamina::internal::io
