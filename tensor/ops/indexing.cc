#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/shape.h>

#include <string_view>

namespace lamina {

using namespace internal;

namespace {

/// Calls `visit` with the position of each bool that is true. `find` passes over the others many at a time.
template <class Visit>
void for_each_true(std::string_view flags, const Visit& visit) {
  for (size_t i = flags.find('\1'); i != std::string_view::npos; i = flags.find('\1', i + 1)) visit(i);
}

}  // namespace

Tensor internal::covered_part(Tensor x, int dim, const Tensor& index) {
  bool covered = index.dim() == x.dim();
  for (int other = 0; covered && other < x.dim(); ++other) covered = other == dim || index.size(other) <= x.size(other);
  if (!covered) fail("an index of shape ", index.shape(), " does not fit within shape ", x.shape(), ".");
  for (int other = 0; other < x.dim(); ++other) {
    if (other != dim) x = narrow(x, other, 0, index.size(other));
  }
  return x;
}

Tensor internal::as_indices(const Tensor& index) {
  check_integral(index, "the index");
  return index.to(kInt64);
}

Tensor internal::take(const Tensor& x, int dim, const Tensor& index, bool negative) {
  const Tensor slices =
      apply_primitive(Gather{dim, {.negative = negative}}, x, along_dim(as_indices(index), dim, x.dim()));
  return reshape(slices, with_dims(x.shape(), dim, index.shape()));
}

Tensor gather(const Tensor& x, Dim dim, const Tensor& index) {
  const Call call("gather");
  dim = resolve_dim(dim, x.dim());
  const Tensor indices = at_least_1d(as_indices(index));
  return reshape(apply_primitive(Gather{dim}, covered_part(at_least_1d(x), dim, indices), indices), index.shape());
}

Tensor index_select(const Tensor& x, Dim dim, const Tensor& index) {
  const Call call("index_select");
  if (index.dim() > 1) fail("the index must be a vector, but has shape ", index.shape(), ".");
  const Tensor slices = take(at_least_1d(x), resolve_dim(dim, x.dim()), at_least_1d(index), /*negative=*/false);
  return x.dim() == 0 ? reshape(slices, {}) : slices;
}

Tensor take_along_dim(const Tensor& x, const Tensor& indices, std::optional<Dim> dim) {
  const Call call("take_along_dim");
  if (!dim) return take_along_dim(flatten(x), flatten(indices), 0);
  if (indices.dim() != x.dim()) fail("needs equal ranks, but got shapes ", x.shape(), " and ", indices.shape(), ".");
  return apply_primitive(Gather{existing_dim(x, *dim), {.negative = true}}, x, as_indices(indices));
}

Tensor nonzero(const Tensor& x) {
  const Call call("nonzero");
  const Elements elements = read_elements<bool>(x, Reading::kVector);
  const std::string_view flags(static_cast<const char*>(elements.data), x.numel());
  int64_t count = 0;
  for_each_true(flags, [&](int64_t /*position*/) { ++count; });
  auto [result, data] = tensor_to_fill({count, x.dim()}, kInt64, count * x.dim());
  auto* row = static_cast<int64_t*>(data);
  const Shape& shape = x.shape();
  for_each_true(flags, [&](int64_t position) {
    for (int dim = rank_of(shape) - 1; dim >= 0; --dim) {
      row[dim] = position % shape[dim];
      position /= shape[dim];
    }
    row += shape.size();
  });
  return std::move(result);
}

}  // namespace lamina
