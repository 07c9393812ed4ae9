#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

namespace lamina {

/// Where a tensor's elements are. On `kMeta` there are none: operations only work out shapes and dtypes.
enum class Device : uint8_t { kCpu, kMeta };
using enum Device;

/// "cpu" or "meta".
std::string to_string(Device device);
std::ostream& operator<<(std::ostream& out, Device device);

namespace internal {

/// What is behind a tensor's handle.
enum class Form : uint8_t {
  kOwned,     ///< Memory that never changes.
  kBorrowed,  ///< Memory that someone else may write.
  kMapped,    ///< A file, which is never written to while it is in use.
  kShapeOnly,
  kWrapper,
};

}  // namespace internal
}  // namespace lamina
