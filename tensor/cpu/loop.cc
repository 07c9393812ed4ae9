#include <lamina/tensor/cpu/loop.h>

#include <cstdlib>

namespace lamina::internal::backend {
namespace {

/// Negative if the dim with steps `a` lies inside the one with `b`, positive if outside, and 0 if no operand says.
int compare_steps(const Loop::Steps& a, const Loop::Steps& b, int first_operand) {
  for (int i = first_operand; i < Loop::kMaxOperands; ++i) {
    if (a[i] != 0 && b[i] != 0 && std::abs(a[i]) != std::abs(b[i])) return std::abs(a[i]) < std::abs(b[i]) ? -1 : 1;
  }
  return 0;
}

}  // namespace

void Loop::add_outer(int64_t size, const Steps& steps) {
  if (size == 1) return;
  if (last_ > first_) {
    Dim& inner = dims_[last_ - 1];
    bool continues = true;
    for (int i = 0; i < kMaxOperands; ++i) continues = continues && steps[i] == inner.steps[i] * inner.size;
    if (continues) {
      inner.size *= size;
      return;
    }
  }
  dims_[last_++] = {size, steps};
}

Walk::Walk(const Shape& shape) : shape_(shape) {
  check_shape(shape);
  for (size_t dim = 0; dim < shape.size(); ++dim) steps_[dim] = {};
}

void Walk::set(int index, const DenseTensor& x) {
  const auto bytes = static_cast<int64_t>(element_size(x.dtype()));
  const size_t missing = shape_.size() - x.shape().size();
  for (size_t dim = 0; dim < missing; ++dim) steps_[dim][index] = 0;
  for (size_t dim = 0; dim < x.shape().size(); ++dim) {
    steps_[missing + dim][index] = x.shape()[dim] == 1 ? 0 : x.strides()[dim] * bytes;
  }
}

int Walk::whole_operand(const Dims& dims) const {
  for (int operand = 0; operand < Loop::kMaxOperands; ++operand) {
    if (std::ranges::all_of(dims, [&](int dim) { return shape_[dim] == 1 || steps_[dim][operand] != 0; }))
      return operand;
  }
  return -1;
}

Dims Walk::by_stride(const Dims& dims) const {
  const int leader = std::max(whole_operand(dims), 0);
  Dims order;
  for (const int* dim = dims.end(); dim-- != dims.begin();) {
    if (shape_[*dim] == 1) continue;
    // An insertion sort that looks past ties, since broadcasting leaves some pairs of dims unordered.
    const int* position = order.end();
    for (const int* other = order.end(); other-- != order.begin();) {
      const int comparison = compare_steps(steps_[*dim], steps_[*other], leader);
      if (comparison > 0) break;
      if (comparison < 0) position = other;
    }
    order.insert(position, *dim);
  }
  return order;
}

Dims Walk::for_vectors(const Dims& dims) const {
  constexpr int64_t kShort = 8;
  constexpr int64_t kLong = 48;
  Dims order = by_stride(dims);
  int* longest = std::ranges::max_element(order, {}, [&](int dim) { return shape_[dim]; });
  if (longest == order.begin() || shape_[*longest] < kLong) return order;
  // If every operand is broadcast there is no layout to keep, so a longer run is worth giving up.
  const bool has_layout = whole_operand(order) >= 0;
  const int64_t run = loop(order).take_inner().size;
  const bool is_too_short = has_layout ? shape_[order.front()] < kShort && run < 2 * kShort : run < kLong;
  if (is_too_short) std::rotate(order.begin(), longest, longest + 1);
  return order;
}

Loop Walk::loop(const Dims& inner_to_outer) const {
  Loop loop;
  for (const int dim : inner_to_outer) loop.add_outer(shape_[dim], steps_[dim]);
  return loop;
}

Loop lines_of(std::initializer_list<const DenseTensor*> operands, int dim) {
  const Shape shape = with_size((*operands.begin())->shape(), dim, 1);
  Walk walk(shape);
  int index = 0;
  for (const DenseTensor* operand : operands) walk.set(index++, *operand);
  return walk.loop(walk.by_stride(dim_range(0, rank_of(shape))));
}

}  // namespace lamina::internal::backend
