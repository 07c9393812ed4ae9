#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/sparse/compression.h>

#include <algorithm>

namespace lamina::internal {

Tensor jacobian_times(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x, const Tensor& v, bool transposed) {
  const auto on_leaves = [&](const Tensors& at) { return Tensors{f(at[0])}; };
  if (transposed) {
    const Tensor product = pull_through(on_leaves, {x}, {v}, {true})[0];
    return product.defined() ? product : zeros_like(x);
  }
  const Pushed pushed = push_through(on_leaves, {x}, {v});
  return pushed.tangents[0].defined() ? pushed.tangents[0] : zeros_like(pushed.values[0]);
}

Compression::Compression(const Coloring& coloring)
    : column_count_(coloring.columns.count), row_count_(coloring.rows.count) {
  const auto at_once = Interpreter::stop_capturing();
  column_colors_ = tensor(coloring.columns.of);
  row_colors_ = tensor(coloring.rows.of);
  places_ = tensor(coloring.places);
}

Tensor Compression::entries(absl::FunctionRef<Tensor(const Tensor&)> f, const Tensor& x) const {
  if (places_.numel() == 0) return zeros({0}, x.dtype());
  const auto in_own_dtype = [&](const Tensor& at) { return f(at).to(x.dtype()); };
  const auto products = [&](const Tensor& colors, int64_t count, bool transposed) {
    const Running<VmapLevel> level("vmap", Examples{count, {}});
    const Tensor seed = eq(colors, level->wrap(arange(count, kInt32), 0)).to(x.dtype());
    return flatten(level->stacked(jacobian_times(in_own_dtype, x, seed, transposed)));
  };
  Tensors all;
  if (column_count_ > 0) all.push_back(products(column_colors_, column_count_, /*transposed=*/false));
  if (row_count_ > 0) all.push_back(products(row_colors_, row_count_, /*transposed=*/true));
  return apply_primitive(Gather{0, {.are_valid = true}}, cat(all), places_);
}

}  // namespace lamina::internal
