#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/tile_layout.h>
#include <lamina/tensor/dispatch/dispatch.h>

#include <map>

namespace lamina::internal::backend {
namespace {

/// In elements, and 0 if the port does not follow the axis.
int64_t stride_along(const TileLayout::Port& port, int axis) {
  const int* dim = std::ranges::find(port.axes, axis);
  return dim == port.axes.end() ? 0 : dense(port.tensor).strides()[dim - port.axes.begin()];
}

int64_t bytes_of(const Tensor& x) { return static_cast<int64_t>(element_size(x.dtype())); }

}  // namespace

std::byte* TileLayout::Port::address(int64_t component) const {
  const DenseTensor& x = dense(tensor);
  int64_t offset = 0;
  for (int dim = rank_of(x.shape()) - 1; component > 0; --dim) {
    if (axes[dim] != ScalarProgram::kUnrolled) continue;
    offset += component % x.shape()[dim] * x.strides()[dim];
    component /= x.shape()[dim];
  }
  return x.bytes() + offset * bytes_of(tensor);
}

TileLayout::TileLayout(const ScalarProgram& program, const Shape& domain, std::span<const Tensor> inputs,
                       int64_t tile_size)
    : program_(program), domain_(domain) {
  for (size_t i = 0; i < inputs.size(); ++i) inputs_.push_back({inputs[i], program.input_axes[i]});
  for (const int axis : order_axes()) {
    if (loops_.empty() || !continues(loops_.back(), axis)) loops_.emplace_back();
    loops_.back().axes.push_back(axis);
    loops_.back().size *= domain[axis];
  }
  loops_.resize(std::max<size_t>(loops_.size(), 2));

  Loop& columns = loops_[kColumns];
  columns.per_tile = std::min(columns.size, tile_size);
  loops_[kRows].per_tile = std::min(loops_[kRows].size, tile_size / columns.per_tile);
  for (Loop& loop : loops_) loop.tiles = ceil_div(loop.size, loop.per_tile);

  for (const ScalarProgram::Output& output : program.outputs) outputs_.push_back(new_output(output));
  for (Port& port : inputs_) locate_tiles(port);
  for (Port& port : outputs_) locate_tiles(port);
}

int64_t TileLayout::tile_count() const {
  int64_t count = 1;
  for (const Loop& loop : loops_) count *= loop.tiles;
  return count;
}

Dims TileLayout::order_axes() const {
  // The inputs that follow the most axes have the most to lose.
  std::multimap<int64_t, Strides> by_broadcast_axes;
  for (const Port& port : inputs_) {
    Strides strides;
    for (int axis = 0; axis < rank_of(domain_); ++axis) strides.push_back(stride_along(port, axis));
    by_broadcast_axes.emplace(std::ranges::count(strides, 0), strides);
  }
  Walk walk(domain_);
  auto entry = by_broadcast_axes.begin();
  for (int i = 0; i < backend::Loop::kMaxOperands && entry != by_broadcast_axes.end(); ++i, ++entry) {
    walk.set(i, dense(dense(inputs_[0].tensor).view(domain_, entry->second)));
  }
  return walk.for_vectors(dim_range(0, rank_of(domain_)));
}

bool TileLayout::continues(const Loop& loop, int axis) const {
  const int first = loop.axes.front();
  const auto evenly_spaced = [&](const Port& port) {
    return stride_along(port, axis) == stride_along(port, first) * loop.size;
  };
  const auto reduces_alike = [&](const ScalarProgram::Output& output) {
    return contains(output.axes, axis) == contains(output.axes, first);
  };
  return std::ranges::all_of(inputs_, evenly_spaced) && std::ranges::all_of(program_.outputs, reduces_alike);
}

TileLayout::Port TileLayout::new_output(const ScalarProgram::Output& output) const {
  Port port{{}, output.axes};
  Shape shape = output.type.shape;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (output.axes[dim] != ScalarProgram::kUnrolled) shape[dim] = domain_[output.axes[dim]];
  }
  Dims order;
  for (const Loop& loop : loops_) {
    if (!loop.axes.empty() && !contains(output.axes, loop.axes.front())) {
      port.reduces_columns = port.reduces_columns || &loop == &loops_[kColumns];
      port.reduces_rows = port.reduces_rows || &loop == &loops_[kRows];
      if (loop.tiles == 1) continue;
      order.push_back(rank_of(shape));
      shape.push_back(loop.tiles);
      port.axes.push_back(loop.axes.front());
      continue;
    }
    for (const int axis : loop.axes)
      order.push_back(static_cast<int>(std::ranges::find(output.axes, axis) - output.axes.begin()));
  }
  // Components go outermost, so that each is written in long runs.
  for (int dim = rank_of(shape) - 1; dim >= 0; --dim) {
    if (!contains(order, dim)) order.push_back(dim);
  }
  port.tensor = uninitialized(shape, packed_strides(shape, order), output.type.dtype);
  return port;
}

void TileLayout::locate_tiles(Port& port) const {
  const int64_t bytes = bytes_of(port.tensor);
  for (const Loop& loop : loops_)
    port.tile_steps.push_back(loop.axes.empty() ? 0 : stride_along(port, loop.axes.front()) * bytes);
  port.column_step = port.tile_steps[kColumns];
  port.row_step = port.tile_steps[kRows];
  const int64_t columns = loops_[kColumns].per_tile;
  const int64_t rows = loops_[kRows].per_tile;
  if (!port.reduces_columns) port.tile_steps[kColumns] *= columns;
  if (!port.reduces_rows) port.tile_steps[kRows] *= rows;
  port.is_adjacent = !port.reduces_columns && port.column_step == bytes &&
                     (rows == 1 || (!port.reduces_rows && port.row_step == columns * bytes));
}

TensorList TileLayout::finish() && {
  TensorList results;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const ScalarProgram::Output& output = program_.outputs[i];
    Tensor x = std::move(outputs_[i].tensor);
    if (const Dims tiles = dim_range(rank_of(output.type.shape), x.dim()); !tiles.empty()) {
      x = (output.reduction == Binary::kAdd ? run_kernel(Sum{tiles, false}, {&x, 1})
                                            : run_kernel(Extremum{output.reduction, tiles, false}, {&x, 1}))[0];
    }
    results.push_back(std::move(x));
  }
  return results;
}

}  // namespace lamina::internal::backend
