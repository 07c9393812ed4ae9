#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/special.h>
#include <lamina/tensor/primitives/elementwise.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

Tensor to_dtype(const Tensor& x, DType dtype) { return x.to(dtype); }

}  // namespace

void add_elementwise_schemas(Registry& registry) {
#define LAMINA_UNARY(id, name, domain) \
  LAMINA_SCHEMA_OVERLOAD(#name, ::lamina::name, "input", Tensor (*)(const Tensor&));
#define LAMINA_BINARY(id, name, domain) \
  LAMINA_SCHEMA_OVERLOAD(#name, ::lamina::name, "input, other", Tensor (*)(Operand, Operand));
  LAMINA_UNARY_FUNCTIONS(LAMINA_UNARY)
  LAMINA_BINARY_FUNCTIONS(LAMINA_BINARY)
#undef LAMINA_UNARY
#undef LAMINA_BINARY

  LAMINA_SCHEMA(gt, "input, other");
  LAMINA_SCHEMA(ge, "input, other");
  LAMINA_SCHEMA(where, "condition, input, other");
  LAMINA_SCHEMA(isclose, "input, other, **");
  LAMINA_SCHEMA(allclose, "input, other, **");
  LAMINA_SCHEMA(detach, "input");
  LAMINA_SCHEMA_NAMED("to", to_dtype, "input, dtype");
  LAMINA_SCHEMA(pow, "input, exponent");
  LAMINA_SCHEMA(logit, "input, eps");
  LAMINA_SCHEMA(sinc, "input");
  LAMINA_SCHEMA(polygamma, "n, input");
  LAMINA_SCHEMA(special::erfcx, "input");
  LAMINA_SCHEMA(special::ndtr, "input");
  LAMINA_SCHEMA(special::log_ndtr, "input");
  LAMINA_SCHEMA(special::ndtri, "input");
  LAMINA_SCHEMA(special::i0e, "input");
  LAMINA_SCHEMA(special::i1e, "input");
  LAMINA_SCHEMA(special::xlog1py, "input, other");
  LAMINA_SCHEMA(special::gammainc, "input, other");
  LAMINA_SCHEMA(special::gammaincc, "input, other");
  LAMINA_SCHEMA(lerp, "input, end, weight");
  LAMINA_SCHEMA(clamp, "input, min=None, max");
  LAMINA_SCHEMA(masked_fill, "input, mask, value");
  LAMINA_SCHEMA(nan_to_num, "input, **");
  LAMINA_SCHEMA(isnan, "input");
  LAMINA_SCHEMA(isinf, "input");
  LAMINA_SCHEMA(isfinite, "input");
  LAMINA_SCHEMA(logical_not, "input");
  LAMINA_SCHEMA(logical_and, "input, other");
  LAMINA_SCHEMA(logical_or, "input, other");
  LAMINA_SCHEMA(logical_xor, "input, other");

  // These extend functions of the tables with an option.
  LAMINA_SCHEMA(add, "input, other, alpha");
  LAMINA_SCHEMA(sub, "input, other, alpha");
  LAMINA_SCHEMA(div, "input, other, rounding_mode");
  LAMINA_SCHEMA(round, "input, decimals");
}

}  // namespace lamina::internal
