#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {
namespace {

Tensor subscript(const Tensor& x, const Index& index) { return x[index]; }

}  // namespace

void add_indexing_schemas(Registry& registry) {
  LAMINA_SCHEMA_NAMED("index", subscript, "input, indices");
  LAMINA_SCHEMA(gather, "input, dim, index");
  LAMINA_SCHEMA(index_select, "input, dim, index");
  LAMINA_SCHEMA(take_along_dim, "input, indices, dim");
  LAMINA_SCHEMA(nonzero, "input");
  LAMINA_SCHEMA_OVERLOAD("scatter", ::lamina::scatter, "input, dim, index, src",
                         Tensor(*)(const Tensor&, Dim, const Tensor&, Operand));
  LAMINA_SCHEMA_OVERLOAD("scatter_add", ::lamina::scatter_add, "input, dim, index, src",
                         Tensor(*)(const Tensor&, Dim, const Tensor&, const Tensor&));
  LAMINA_SCHEMA(scatter_reduce, "input, dim, index, src, reduce, include_self");
  LAMINA_SCHEMA_OVERLOAD("index_add", ::lamina::index_add, "input, dim, index, source, alpha",
                         Tensor(*)(const Tensor&, Dim, const Tensor&, const Tensor&, Scalar));
  LAMINA_SCHEMA_OVERLOAD("index_put", ::lamina::index_put, "input, indices, values, accumulate",
                         Tensor(*)(const Tensor&, const Index&, Operand, bool));
  LAMINA_SCHEMA(one_hot, "tensor, num_classes");
}

}  // namespace lamina::internal
