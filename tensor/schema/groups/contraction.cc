#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/einsum.h>
#include <lamina/tensor/ops/geometry.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

/// PyTorch takes the two lists of dims as one argument.
Tensor tensordot_over_pairs(const Tensor& a, const Tensor& b, const std::pair<Dims, Dims>& dims) {
  return tensordot(a, b, dims.first, dims.second);
}

}  // namespace

void add_contraction_schemas(Registry& registry) {
  LAMINA_SCHEMA(matmul, "input, other");
  LAMINA_SCHEMA(dot, "input, other");
  LAMINA_SCHEMA(outer, "input, other");
  LAMINA_SCHEMA(kron, "input, other");
  LAMINA_SCHEMA(tensordot, "a, b, dims");
  LAMINA_SCHEMA_NAMED("tensordot", tensordot_over_pairs, "a, b, dims");
  LAMINA_SCHEMA_OVERLOAD("einsum", einsum, "equation, operands",
                         Tensor(*)(std::string_view, const std::vector<Tensor>&));
  LAMINA_SCHEMA(linalg::cross, "input, other, dim");
  LAMINA_SCHEMA(cdist, "x1, x2, p");
  LAMINA_SCHEMA(squared_cdist, "x1, x2");
}

}  // namespace lamina::internal
