#include <lamina/autograd/gradient.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

void Gradient::add(Tensor term) {
  if (term.defined()) is_wholly_used_ = true;
  sum_ = add_tangents(std::move(sum_), std::move(term));
}

void Gradient::add_part(Tensor term, Tensor usage) {
  sum_ = add_tangents(std::move(sum_), std::move(term));
  usage_ = add_tangents(std::move(usage_), std::move(usage));
}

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

void Gradient::add_product(const Contract& p, const Tensor& a, const Tensor& b, int64_t size) {
  const int64_t factors = a.numel() + b.numel();
  if (!sum_.defined() || 4 * factors > size) return add(apply_primitive(p, a, b));
  // What waits never holds more memory than the sum does.
  if (products_ && (!products_->fits(p, a, b) || (std::ssize(products_->lhs) + 1) * factors > size)) flush_products();
  if (!products_) products_ = std::make_unique<Products>(Products{p, {}, {}});
  products_->lhs.push_back(a);
  products_->rhs.push_back(b);
}

bool Gradient::Products::fits(const Contract& p, const Tensor& a, const Tensor& b) const {
  return p.lhs == contract.lhs && p.rhs == contract.rhs && p.result == contract.result && a.shape() == lhs[0].shape() &&
         b.shape() == rhs[0].shape();
}

void Gradient::flush_products() {
  auto [p, lhs, rhs] = std::move(*std::exchange(products_, nullptr));
  if (lhs.size() == 1) return add(apply_primitive(p, lhs[0], rhs[0]));
  const int label = std::max(std::ranges::max(p.lhs), std::ranges::max(p.rhs)) + 1;
  p.lhs.insert(p.lhs.begin(), label);
  p.rhs.insert(p.rhs.begin(), label);
  add(apply_primitive(p, stack(lhs), stack(rhs)));
}

Tensor Gradient::take() {
  if (products_) flush_products();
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
