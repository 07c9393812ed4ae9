#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/fail.h>

#include <ostream>

namespace lamina {

void internal::fail_no_dtype() { fail("got no dtype. Name one, such as kFloat32, or leave the argument out."); }

void internal::fail_no_arithmetic(DType dtype) { fail("cannot compute in ", dtype, ". Convert with to(kFloat32)."); }

std::string to_string(DType dtype) { return internal::row_of(internal::checked_dtype(dtype)).name; }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace lamina
