#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <map>
#include <string>

// What the functions for all formats take and give.
namespace lamina {

/// Limits on what a file may make the process do.
struct LoadOptions {
  /// A file whose tensors would take more memory, once widened, is refused before any is allocated.
  uint64_t max_bytes = uint64_t{16} << 30;
};

namespace internal {

using NamedTensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

}  // namespace internal
}  // namespace lamina
