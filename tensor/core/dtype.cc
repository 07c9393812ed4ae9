#include <lamina/tensor/core/dtype.h>
#include <lamina/tensor/core/fail.h>

#include <atomic>
#include <limits>
#include <ostream>

namespace lamina {

void internal::fail_no_dtype() { fail("got no dtype. Name one, such as kFloat32, or leave the argument out."); }

void internal::fail_no_arithmetic(DType dtype) {
  if (is_complex(dtype)) fail("does not take ", dtype, ". Use real, imag, abs or view_as_real first.");
  fail("cannot compute in ", dtype, ". Convert with to(kFloat32).");
}

namespace {
constinit std::atomic<DType> chosen_default = kFloat32;
}

DType default_dtype() { return chosen_default.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  const internal::Call call("set_default_dtype");
  if (dtype != kFloat32 && dtype != kFloat64) internal::fail("needs float32 or float64, but got ", dtype, ".");
  chosen_default = dtype;
}

double internal::epsilon_of(DType dtype) {
  if (is_half(dtype)) return dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
  return with_float_type(real_dtype(dtype), []<class T>() -> double { return std::numeric_limits<T>::epsilon(); });
}

double internal::smallest_normal_of(DType dtype) {
  if (dtype == kFloat16) return 0x1p-14;
  return with_float_type(computing_dtype(real_dtype(dtype)),
                         []<class T>() -> double { return std::numeric_limits<T>::min(); });
}

std::string to_string(DType dtype) { return internal::row_of(internal::checked_dtype(dtype)).name; }

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace lamina
