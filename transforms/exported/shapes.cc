#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/transforms/exported/operations.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace lamina::internal::exported {
namespace {

using enum Operation::Sharing;

/// `entry` for one dim of `x`, and all of those before it.
Index along(const Tensor& x, int64_t dim, IndexEntry entry) {
  std::vector<IndexEntry> entries(resolve_dim(saturated<int>(dim), x.dim()), Slice());
  entries.push_back(std::move(entry));
  return entries;
}

Index slice_index(const Tensor& x, Arguments& a) {
  return along(x, a.integer("dim", 0), Slice(a.integer("start", 0), a.integer("end", INT64_MAX), a.integer("step", 1)));
}

/// In ATen, None stands for a whole dim.
Index advanced_index(Arguments& a) {
  const Value indices = a.take("indices");
  std::vector<IndexEntry> entries;
  for (const Value& item : indices.items()) entries.push_back(item.is_none() ? IndexEntry(Slice()) : item.as_tensor());
  return entries;
}

Tensor put_at_indices(Arguments& a) {
  const Tensor x = a.self();
  const Tensor values = a.tensor("values");
  const bool accumulates = a.flag("accumulate");
  const std::vector<Value> indices = a.peek("indices").items();
  const Index index = advanced_index(a);
  const bool is_one_mask = indices.size() == 1 && !indices[0].is_none() && indices[0].as_tensor().dtype() == kBool;
  if (!is_one_mask || values.dim() > 0 || accumulates) return index_put(x, index, values, accumulates);
  // `x[mask] = number` need not count the mask's elements, which vmap and jit could not.
  Tensor mask = indices[0].as_tensor();
  while (mask.dim() < x.dim()) mask = unsqueeze(mask, -1);
  return where(mask, values.to(x.dtype()), x);
}

Tensor converted(Arguments& a) {
  const Tensor x = a.self();
  a.flag("copy");  // Taken and ignored, since tensors are values.
  return x.to(a.has("other") ? a.tensor("other").dtype() : a.dtype(x.dtype()));
}

Tensor channels_to_pixels(const Tensor& x, int64_t factor) {
  const Tensor parts = unflatten(x, -3, {-1, factor, factor});
  return flatten(flatten(movedim(parts, {-4, -3}, {-3, -1}), -2, -1), -3, -2);
}

Tensor pixels_to_channels(const Tensor& x, int64_t factor) {
  const Tensor parts = unflatten(unflatten(x, -1, {-1, factor}), -3, {-1, factor});
  return flatten(movedim(parts, {-3, -1}, {-4, -3}), -5, -3);
}

/// The pieces between some indices, or a number of them, of which the first are longer if they cannot be equal.
Value pieces_of(Arguments& a) {
  const Tensor x = a.self();
  const int64_t dim = a.integer("dim", 0);
  const int64_t size = x.size(dim);
  Shape ends = a.has("indices") ? a.integers("indices") : Shape();
  const int64_t sections = a.integer("sections", 1);
  if (sections < 1 || sections > size + 1) fail("cannot make ", sections, " pieces of ", size, ".");
  for (int64_t i = 1; i < sections; ++i) ends.push_back(i * (size / sections) + std::min(i, size % sections));
  ends.push_back(size);
  std::vector<Tensor> pieces;
  for (int64_t start = 0; const int64_t end : ends)
    pieces.push_back(x[along(x, dim, Slice(std::exchange(start, end), end))]);
  return list_of(pieces);
}

void add_views(OperationTable& table) {
  add_namesakes(
      table,
      "transpose permute unsqueeze squeeze narrow select movedim expand chunk unbind diagonal unfold unflatten detach",
      kAlways);
  add_renamed(table, "swapaxes", "transpose", {{"axis0", "dim0"}, {"axis1", "dim1"}}, kAlways);
  add_renamed(table, "moveaxis", "movedim", {}, kAlways);
  add_renamed(table, "ravel", "flatten", {}, kIfViewable);
  add_renamed(table, "broadcast_to", "expand", {}, kAlways);
  add_renamed(table, "view _unsafe_view", "reshape", {{"size", "shape"}}, kAlways);
  add_namesakes(table, "reshape flatten", kIfViewable);
  add_renamed(table, "split unsafe_split split_with_sizes", "split",
              {{"self", "tensor"}, {"split_size", "split_size_or_sections"}, {"split_sizes", "split_size_or_sections"}},
              kAlways);
  add_as(table, "alias lift_fresh", &Arguments::self, kAlways);
  add_as(table, "contiguous", &Arguments::self, kIfUnchanged);
  add_as(table, "to type_as", converted, kIfUnchanged);
  add_as(table, "view_as", [](Arguments& a) { return reshape(a.self(), a.tensor("other").shape()); }, kAlways);
  add_as(table, "reshape_as", [](Arguments& a) { return reshape(a.self(), a.tensor("other").shape()); }, kIfViewable);
  add_as(table, "expand_as", [](Arguments& a) { return expand(a.self(), a.tensor("other").shape()); }, kAlways);
  add_as(table, "mT", [](Arguments& a) { return transpose(a.self(), -2, -1); }, kAlways);
  add_as(table, "tensor_split", pieces_of, kAlways);
  const auto reversed_dims = [](Arguments& a) {
    const Tensor x = a.self();
    Dims dims = dim_range(0, x.dim());
    std::ranges::reverse(dims);
    return permute(x, dims);
  };
  add_as(table, "t numpy_T", reversed_dims, kAlways);
  const auto sliced = [](Arguments& a) {
    const Tensor x = a.self();
    return x[slice_index(x, a)];
  };
  add_as(table, "slice", sliced, kAlways);
}

void add_indexing(OperationTable& table) {
  add_namesakes(table, "gather index_select take_along_dim scatter_add scatter_reduce index_add nonzero");
  add_renamed(table, "scatter", "scatter", {{"value", "src"}});
  add_renamed(table, "one_hot", "one_hot", {{"self", "tensor"}});
  add_as(table, "index _unsafe_index", [](Arguments& a) { return a.self()[advanced_index(a)]; });
  add_as(table, "index_put", put_at_indices);
  add_as(table, "index_fill", [](Arguments& a) {
    const Tensor x = a.self();
    const Value value = a.take("value");
    const Tensor filling =
        value.kind() == schema::Kind::kTensor ? value.as_tensor() : full({}, value.as_scalar(), x.dtype());
    return index_put(x, along(x, a.integer("dim"), a.tensor("index")), filling);
  });
  add_as(table, "index_copy", [](Arguments& a) {
    const Tensor x = a.self();
    return index_put(x, along(x, a.integer("dim"), a.tensor("index")), a.tensor("source"));
  });
  add_as(table, "slice_scatter", [](Arguments& a) {
    const Tensor x = a.self();
    return index_put(x, slice_index(x, a), a.tensor("src"));
  });
  add_as(table, "select_scatter", [](Arguments& a) {
    const Tensor x = a.self();
    return index_put(x, along(x, a.integer("dim"), a.integer("index")), a.tensor("src"));
  });
}

}  // namespace

void add_shape_operations(OperationTable& table) {
  add_views(table);
  add_indexing(table);
  add_namesakes(table, "stack flip repeat tril triu diag diag_embed meshgrid pad");
  add_renamed(table, "constant_pad_nd", "pad");
  add_renamed(table, "repeat_interleave", "repeat_interleave", {{"output_size", ""}});
  add_as(table, "clone lift_fresh_copy", &Arguments::self);
  add_as(table, "_to_copy", converted);
  add_as(table, "copy", [](Arguments& a) {
    const Tensor x = a.self();
    return expand(a.tensor("src").to(x.dtype()), x.shape());
  });
  add_as(table, "cat concat concatenate", [](Arguments& a) {
    // PyTorch lets an empty vector be joined to anything.
    std::vector<Tensor> parts = a.tensors("tensors");
    const auto is_empty_vector = [](const Tensor& x) { return x.shape() == Shape{0}; };
    if (!std::ranges::all_of(parts, is_empty_vector)) std::erase_if(parts, is_empty_vector);
    return cat(parts, a.integer("dim", 0));
  });
  add_as(table, "roll", [](Arguments& a) {
    if (const Value dims = a.take("dims", Value::list({})); !dims.items().empty()) a.put("dims", dims);
    return call_schema("roll", a);
  });
  add_as(table, "tile", [](Arguments& a) {
    const Tensor x = a.self();
    Shape counts = a.integers("dims");
    while (rank_of(counts) < x.dim()) counts = with_dim(counts, 0, 1);
    return repeat(x, counts);
  });
  add_as(table, "broadcast_tensors", [](Arguments& a) {
    std::vector<Tensor> all = a.tensors("tensors");
    Shape shape;
    for (const Tensor& x : all) shape = broadcast_shapes(shape, x.shape());
    for (Tensor& x : all) x = expand(x, shape);
    return list_of(all);
  });
  add_as(table, "pixel_shuffle",
         [](Arguments& a) { return channels_to_pixels(a.self(), a.integer("upscale_factor")); });
  add_as(table, "pixel_unshuffle",
         [](Arguments& a) { return pixels_to_channels(a.self(), a.integer("downscale_factor")); });
}

}  // namespace lamina::internal::exported
