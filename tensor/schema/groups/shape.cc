#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_shape_schemas(Registry& registry) {
  LAMINA_SCHEMA(reshape, "input, shape");
  LAMINA_SCHEMA(flatten, "input, start_dim=0, end_dim");
  LAMINA_SCHEMA(squeeze, "input, dim");
  LAMINA_SCHEMA(unsqueeze, "input, dim");
  LAMINA_SCHEMA(permute, "input, dims");
  LAMINA_SCHEMA(transpose, "input, dim0, dim1");
  LAMINA_SCHEMA(movedim, "input, source, destination");
  LAMINA_SCHEMA(expand, "input, size");
  LAMINA_SCHEMA(narrow, "input, dim, start, length");
  LAMINA_SCHEMA(select, "input, dim, index");
  LAMINA_SCHEMA(cat, "tensors, dim");
  LAMINA_SCHEMA_OVERLOAD("stack", stack, "tensors, dim", Tensor(*)(const std::vector<Tensor>&, Dim));
  LAMINA_SCHEMA(unflatten, "input, dim, sizes");

  LAMINA_SCHEMA_OVERLOAD("split", split, "tensor, split_size_or_sections, dim",
                         std::vector<Tensor>(*)(const Tensor&, int64_t, int));
  LAMINA_SCHEMA_OVERLOAD("split", split, "tensor, split_size_or_sections, dim",
                         std::vector<Tensor>(*)(const Tensor&, const Shape&, int));
  LAMINA_SCHEMA(chunk, "input, chunks, dim");
  LAMINA_SCHEMA(unbind, "input, dim");
  LAMINA_SCHEMA(flip, "input, dims");
  LAMINA_SCHEMA(roll, "input, shifts, dims=None");
  LAMINA_SCHEMA(repeat, "input, repeats");
  LAMINA_SCHEMA(repeat_interleave, "input, repeats, dim");
  LAMINA_SCHEMA(unfold, "input, dimension, size, step");
  LAMINA_SCHEMA(meshgrid, "tensors, indexing");

  LAMINA_SCHEMA(diagonal, "input, offset=0, dim1=0, dim2");
  LAMINA_SCHEMA(diag_embed, "input, offset=0, dim1=-2, dim2");
  LAMINA_SCHEMA(diag, "input, diagonal");
  LAMINA_SCHEMA(tril, "input, diagonal");
  LAMINA_SCHEMA(triu, "input, diagonal");
  LAMINA_SCHEMA(trace, "input");
  LAMINA_SCHEMA(block_diag, "tensors");
}

}  // namespace lamina::internal
