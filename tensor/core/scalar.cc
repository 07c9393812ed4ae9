#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/scalar.h>

#include <utility>

namespace lamina::internal {

bool fits(Scalar value, int64_t lowest, uint64_t highest) {
  const bool is_int64 = value.dtype() != kFloat64 || (value.as<double>() >= -0x1p63 && value.as<double>() < 0x1p63);
  return is_int64 && value.as<int64_t>() >= lowest && std::cmp_less_equal(value.as<int64_t>(), highest);
}

void check_fits(Scalar value, int64_t lowest, uint64_t highest) {
  if (fits(value, lowest, highest)) return;
  const Text text = value.dtype() == kFloat64 ? Text(value.as<double>()) : Text(value.as<int64_t>());
  fail(Cause::kOutOfRange, "the value ", text, " does not fit an integer type that holds ", lowest, " to ", highest,
       ".");
}

}  // namespace lamina::internal
