#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/view_arguments.h>

namespace lamina {

using namespace internal;

namespace {

/// `shape`, with any -1 resolved, once it is known to hold as many elements as `source`.
Shape filled_by(const Shape& source, const Shape& shape) {
  Shape result = shape;
  int64_t* open = std::ranges::find(result, -1);
  const bool has_open = open != result.end();
  if (has_open) *open = 1;
  if (std::ranges::count(result, -1) > 0) fail("only one size can be -1, but got ", shape, ".");
  check_shape(result);
  if (has_open && numel_of(result) == 0) fail("the -1 in ", shape, " could be any size.");
  if (has_open) *open = numel_of(source) / numel_of(result);
  if (numel_of(result) != numel_of(source)) {
    fail("shape ", source, " has ", numel_of(source), " elements, which do not fill shape ", shape, ".");
  }
  return result;
}

}  // namespace

int internal::existing_dim(const Tensor& x, int dim) {
  if (x.dim() == 0) fail(Cause::kOutOfRange, "a 0-d tensor has no dim ", dim, ".");
  return resolve_dim(dim, x.dim());
}

Tensor internal::at_least_1d(const Tensor& x) { return x.dim() == 0 ? reshape(x, {1}) : x; }

Tensor internal::along_dim(const Tensor& x, int dim, int rank) {
  Shape shape;
  shape.resize(rank, 1);
  return reshape(x, with_size(std::move(shape), dim, x.numel()));
}

Shape internal::with_dims(const Shape& shape, int dim, const Shape& sizes) {
  return joined(joined({shape.begin(), shape.begin() + dim}, sizes), {shape.begin() + dim + 1, shape.end()});
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Call call("reshape");
  return shape == x.shape() ? x : apply_primitive(Reshape{filled_by(x.shape(), shape)}, x);
}

Tensor unflatten(const Tensor& x, Dim dim, const Shape& sizes) {
  const Call call("unflatten");
  dim = existing_dim(x, dim);
  return reshape(x, with_dims(x.shape(), dim, filled_by({x.size(dim)}, sizes)));
}

Tensor flatten(const Tensor& x) { return flatten(x, 0); }

Tensor flatten(const Tensor& x, Dim start_dim, Dim end_dim) {
  const Call call("flatten");
  const int first = resolve_dim(start_dim, x.dim());
  const int last = resolve_dim(end_dim, x.dim());
  if (first > last) fail("start_dim ", start_dim, " comes after end_dim ", end_dim, ".");
  if (x.dim() == 0) return reshape(x, {1});
  const int64_t* sizes = x.shape().begin();
  const int64_t merged = numel_of(Shape(sizes + first, sizes + last + 1));
  return reshape(x, with_dim(reduced_shape(x.shape(), dim_range(first, last + 1), false), first, merged));
}

Tensor squeeze(const Tensor& x) { return squeeze(x, kAllDims); }

Tensor squeeze(const Tensor& x, const Dims& dims) {
  const Call call("squeeze");
  Dims dropped;
  for (const int dim : resolve_dims(dims, x.dim())) {
    if (x.shape()[dim] == 1) dropped.push_back(dim);
  }
  return reshape(x, reduced_shape(x.shape(), dropped, false));
}

Tensor unsqueeze(const Tensor& x, Dim dim) {
  const Call call("unsqueeze");
  return reshape(x, with_dim(x.shape(), resolve_dim(dim, x.dim() + 1), 1));
}

Tensor permute(const Tensor& x, const Dims& dims) {
  const Call call("permute");
  Dims order = permutation_of(x, dims);
  return std::ranges::is_sorted(order) ? x : apply_primitive(Permute{std::move(order)}, x);
}

Tensor transpose(const Tensor& x, Dim dim0, Dim dim1) {
  const Call call("transpose");
  return permute(x, swapped_dims(dim0, dim1, x.dim()));
}

Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination) {
  const Call call("movedim");
  const Dims from = resolve_dims(source, x.dim());
  const Dims to = resolve_dims(destination, x.dim());
  if (from.size() != to.size()) fail("source ", source, " and destination ", destination, " differ in length.");
  if (from == to) return x;
  Dims order;
  int next = 0;
  for (int dim = 0; dim < x.dim(); ++dim) {
    const int* moved = std::ranges::find(to, dim);
    while (contains(from, next)) ++next;
    order.push_back(moved != to.end() ? from[moved - to.begin()] : next++);
  }
  return permute(x, order);
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const Call call("expand");
  const int added = rank_of(shape) - x.dim();
  bool possible = added >= 0;
  Expand target{shape};
  for (int dim = 0; possible && dim < x.dim(); ++dim) {
    int64_t& size = target.shape[added + dim];
    if (size == -1) size = x.shape()[dim];
    possible = size == x.shape()[dim] || x.shape()[dim] == 1;
  }
  if (!possible) fail("shape ", x.shape(), " does not broadcast to ", shape, ".");
  check_shape(target.shape);
  return target.shape == x.shape() ? x : apply_primitive(target, x);
}

Tensor narrow(const Tensor& x, Dim dim, int64_t start, int64_t length) {
  const Call call("narrow");
  dim = existing_dim(x, dim);
  const int64_t size = x.shape()[dim];
  const int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail(Cause::kOutOfRange, length, " elements from ", start, " do not fit dim ", dim, " of shape ", x.shape(), ".");
  }
  return length == size ? x : apply_primitive(Narrow{dim, {first, length}}, x);
}

Tensor select(const Tensor& x, Dim dim, int64_t index) {
  const Call call("select");
  dim = existing_dim(x, dim);
  return reshape(narrow(x, dim, existing_index(x, dim, index), 1), without_dim(x.shape(), dim));
}

Tensor cat(const std::vector<Tensor>& tensors, Dim dim) {
  const Call call("cat");
  if (tensors.empty()) fail("needs at least one tensor.");
  Assemble assemble{.dim = existing_dim(tensors[0], dim), .size = 0, .ranges = {}};
  const Shape others = with_size(tensors[0].shape(), assemble.dim, 0);
  DType dtype = kBool;
  for (const Tensor& x : tensors) {
    if (x.dim() != rank_of(others) || with_size(x.shape(), assemble.dim, 0) != others) {
      fail("shapes ", tensors[0].shape(), " and ", x.shape(), " may differ only along dim ", dim, ".");
    }
    assemble.ranges.push_back({assemble.size, x.shape()[assemble.dim]});
    assemble.size += x.shape()[assemble.dim];
    check_shape({assemble.size});
    dtype = promote_types(dtype, x.dtype());
  }
  if (tensors.size() == 1) return tensors[0];
  TensorList pieces;
  for (const Tensor& x : tensors) pieces.push_back(x.to(dtype));
  return dispatch(assemble, pieces).front();
}

Tensors internal::tensors_for(std::initializer_list<Operand> items) {
  const Call call("stack");
  Shape shape;
  DType common = kBool;
  for (const Operand& item : items) {
    if (item.scalar()) continue;
    shape = item.tensor().shape();
    common = promote_types(common, item.tensor().dtype());
  }
  Tensors tensors;
  for (const Operand& item : items) {
    if (const std::optional<Scalar>& number = item.scalar()) {
      tensors.push_back(everywhere(*number, shape, lamina::result_type(shape_only({}, common), item)));
    } else {
      tensors.push_back(item.tensor());
    }
  }
  return tensors;
}

Tensor stack(const std::vector<Tensor>& tensors, Dim dim) {
  const Call call("stack");
  std::vector<Tensor> slices;
  slices.reserve(tensors.size());
  for (const Tensor& x : tensors) {
    if (x.shape() != tensors[0].shape()) fail("needs one shape, but got ", tensors[0].shape(), " and ", x.shape(), ".");
    slices.push_back(unsqueeze(x, dim));
  }
  return cat(slices, dim);
}

}  // namespace lamina
