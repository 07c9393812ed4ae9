#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/fail.h>

#include <array>
#include <ostream>

namespace lamina {

void internal::fail_no_dtype() { fail("got no dtype. Name one, such as kFloat32, or leave the argument out."); }

std::string to_string(DType dtype) {
  constexpr std::array kNames = {"bool", "uint8", "int32", "int64", "float32", "float64"};
  return kNames.at(static_cast<size_t>(internal::checked_dtype(dtype)) - static_cast<size_t>(kBool));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace lamina
