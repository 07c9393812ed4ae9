#include <lamina/tensor/core/dtype.h>

#include <array>
#include <ostream>

namespace lamina {

std::string to_string(DType dtype) {
  constexpr std::array kNames = {"bool", "uint8", "int32", "int64", "float32", "float64"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace lamina
