#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/shape.h>

#include <cmath>

namespace lamina {

using namespace internal;

namespace {

DType working_dtype(Domain domain, DType dtype) {
  if ((domain == Domain::kNumbers || domain == Domain::kDivision) && dtype == kBool)
    fail("does not take bool tensors. Convert them with to().");
  if (domain == Domain::kCounts && dtype == kBool) return kInt64;
  return domain == Domain::kFloats ? inexact(dtype) : dtype;
}

Tensor unary(Unary::Function function, const Tensor& x) {
  const Call call(Unary::kRows[function].name);
  if (function == Unary::kAbs && is_complex(x.dtype())) return modulus(x);
  return apply_primitive(Unary{function}, x.to(working_dtype(Unary::kRows[function].domain, x.dtype())));
}

bool are_one_tensor(const Operand& a, const Operand& b) {
  return !a.scalar() && !b.scalar() && is_same_tensor(a.tensor(), b.tensor());
}

/// Whether `x` is a tensor of this `half`, or a number within its normal range.
bool is_in_range(const Operand& x, DType half) {
  if (!x.scalar()) return x.tensor().dtype() == half;
  const double size = std::abs(x.scalar()->as<double>());
  return half == kBFloat16 || (size >= 0x1p-14 && size <= 65504);
}

/// `common`, or a wider dtype if a number may not fit it, so that `bytes < 300` has an answer.
DType comparing_dtype(DType common, const Operand& a, const Operand& b) {
  if (is_half(common)) return is_in_range(a, common) && is_in_range(b, common) ? common : kFloat32;
  if (common != kUInt8 && common != kInt32) return common;
  const auto exceeds_byte = [](const Operand& x) { return x.scalar() && !fits(*x.scalar(), 0, UINT8_MAX); };
  return exceeds_byte(a) || exceeds_byte(b) ? kInt64 : common;
}

bool is_real(const Operand& x) { return !is_complex(x.scalar() ? x.scalar()->dtype() : x.tensor().dtype()); }

/// This is less work than a complex product, and gives no NaN from the real number's imaginary 0.
Tensor scale_parts(Binary::Function function, Tensor z, Operand&& number) {
  Tensor factor = std::move(number).to(real_dtype(z.dtype()));
  broadcast_shapes(z.shape(), factor.shape());  // An error must show these shapes.
  if (factor.dim() > 0) factor = unsqueeze(factor, -1);
  return from_pairs(apply_primitive(Binary{function}, as_pairs(std::move(z)), std::move(factor)));
}

Tensor binary(Binary::Function function, Operand&& a, Operand&& b) {
  const auto [name, domain] = Binary::kRows[function];
  const Call call(name);
  DType dtype = working_dtype(domain, internal::result_type({&a, &b}));
  if (is_complex(dtype) && (function == Binary::kMul || function == Binary::kDiv)) {
    if (is_real(b)) return scale_parts(function, std::move(a).to(dtype), std::move(b));
    if (is_real(a) && function == Binary::kMul) return scale_parts(function, std::move(b).to(dtype), std::move(a));
  }
  // The derivatives of a square take a third of the work of a product's.
  if (function == Binary::kMul && is_floating_point(dtype) && are_one_tensor(a, b)) return square(a.tensor());
  if (domain == Domain::kComparison) {
    dtype = comparing_dtype(dtype, a, b);
  } else if (is_half(dtype)) {
    // A number is not rounded to a half first.
    return apply_primitive(Binary{function}, std::move(a).to(kFloat32), std::move(b).to(kFloat32)).to(dtype);
  }
  return apply_primitive(Binary{function}, std::move(a).to(dtype), std::move(b).to(dtype));
}

}  // namespace

#define LAMINA_DEFINE(id, name, domain) \
  Tensor name(const Tensor& x) { return unary(Unary::id, x); }
LAMINA_UNARY_FUNCTIONS(LAMINA_DEFINE)
namespace internal {
LAMINA_UNARY_HELPERS(LAMINA_DEFINE)
}
#undef LAMINA_DEFINE

#define LAMINA_DEFINE(id, name, domain) \
  Tensor name(Operand a, Operand b) { return binary(Binary::id, std::move(a), std::move(b)); }
LAMINA_BINARY_FUNCTIONS(LAMINA_DEFINE)
namespace internal {
LAMINA_BINARY_HELPERS(LAMINA_DEFINE)
}
#undef LAMINA_DEFINE

Tensor gt(Operand a, Operand b) {
  const Call call("gt");
  return lt(std::move(b), std::move(a));
}

Tensor ge(Operand a, Operand b) {
  const Call call("ge");
  return le(std::move(b), std::move(a));
}

Tensor where(const Tensor& condition, Operand a, Operand b) {
  const Call call("where");
  if (condition.dtype() != kBool) fail("the condition must be bool, but is ", condition.dtype(), ".");
  const DType dtype = result_type(a, b);
  return apply_primitive(Where{}, condition, std::move(a).to(dtype), std::move(b).to(dtype));
}

Tensor detach(const Tensor& x) {
  const Call call("detach");
  return apply_primitive(Detach{}, x);
}

}  // namespace lamina
