#include <lamina/autograd/gradient.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/dispatch.h>

namespace lamina::internal {

void Gradient::add(Tensor term) { sum_ = add_tangents(std::move(sum_), std::move(term)); }

void Gradient::add_slice(const Narrow& slice, int64_t size, Tensor term) {
  auto slices = std::ranges::find(waiting_, slice.dim, [](const Slices& s) { return s.assemble.dim; });
  if (slices == waiting_.end()) {
    slices = waiting_.insert(slices, {.assemble = {.dim = slice.dim, .size = size, .ranges = {}}, .terms = {}});
  }
  slices->assemble.ranges.push_back(slice.range);
  slices->terms.push_back(std::move(term));
  slices->total_length += slice.range.length;
  // Overlapping slices could otherwise hold any amount of memory.
  if (slices->total_length > size) {
    flush(*slices);
    waiting_.erase(slices);
  }
}

Tensor Gradient::take() {
  for (Slices& slices : waiting_) flush(slices);
  waiting_.clear();
  return std::move(sum_);
}

void Gradient::flush(Slices& slices) {
  // Slices taken in order arrive in reverse. Put back in order, a full set is copied rather than added to zeros.
  std::ranges::reverse(slices.assemble.ranges);
  std::ranges::reverse(slices.terms);
  add(std::move(dispatch(slices.assemble, slices.terms).front()));
}

}  // namespace lamina::internal
