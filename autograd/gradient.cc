#include <lamina/autograd/gradient.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

void Gradient::add(Tensor term) {
  if (term.defined()) is_wholly_used_ = true;
  accumulate(std::move(term));
}

void Gradient::accumulate(Tensor term) {
  if (term.defined() && sum_.defined() && is_half(term.dtype())) {
    half_ = term.dtype();
    sum_ = sum_.to(kFloat32);
    term = term.to(kFloat32);
  }
  sum_ = add_tangents(std::move(sum_), std::move(term));
}

void Gradient::add_part(Tensor term, Tensor usage) {
  accumulate(std::move(term));
  usage_ = add_tangents(std::move(usage_), std::move(usage));
}

void Gradient::add_slice(const Narrow& slice, int64_t size, Tensor term) {
  auto slices = std::ranges::find(slices_, slice.dim, [](const Slices& s) { return s.assemble.dim; });
  if (slices == slices_.end()) {
    slices = slices_.insert(slices, {.assemble = {.dim = slice.dim, .size = size, .ranges = {}}, .terms = {}});
  }
  slices->assemble.ranges.push_back(slice.range);
  slices->terms.push_back(std::move(term));
  slices->total_length += slice.range.length;
  // Overlapping slices could otherwise hold any amount of memory.
  if (slices->total_length > size) {
    flush(*slices);
    slices_.erase(slices);
  }
}

void Gradient::add_scattered(const ScatterAdd& p, Tensor source, Tensor index) {
  // Waiting would save little here, and would hide from the compiler that no index repeats.
  constexpr int64_t kMostlyFilled = 8;
  if (p.rules.are_distinct && kMostlyFilled * source.numel() >= numel_of(p.shape))
    return add(apply_primitive(p, std::move(source), std::move(index)));
  auto alike = std::ranges::find_if(scatters_, [&](const Scatters& s) { return s.fits(p, source, index); });
  if (alike == scatters_.end()) alike = scatters_.insert(alike, {.scatter = p, .sources = {}, .indices = {}});
  alike->total_size += source.numel();
  alike->sources.push_back(std::move(source));
  alike->indices.push_back(std::move(index));
  if (alike->total_size > numel_of(p.shape)) {
    flush(*alike);
    scatters_.erase(alike);
  }
}

bool Gradient::Scatters::fits(const ScatterAdd& p, const Tensor& source, const Tensor& index) const {
  const auto kind_of = [](const ScatterAdd& s) {
    return std::tuple(s.dim, s.rules.negative, s.rules.skipped.enabled, s.rules.skipped.value, s.rules.are_valid);
  };
  const auto can_join = [&](const Tensor& a, const Tensor& b) {
    return without_dim(a.shape(), p.dim) == without_dim(b.shape(), p.dim);
  };
  return kind_of(p) == kind_of(scatter) && can_join(source, sources[0]) && can_join(index, indices[0]);
}

void Gradient::flush(const Scatters& scatters) {
  const auto joined = [&](const Tensors& parts) {
    return parts.size() == 1 ? parts[0] : cat(parts, scatters.scatter.dim);
  };
  ScatterAdd all = scatters.scatter;
  all.rules.are_distinct = all.rules.are_distinct && scatters.sources.size() == 1;
  add(apply_primitive(all, joined(scatters.sources), joined(scatters.indices)));
}

void Gradient::add_all(Gradient other) {
  for (Slices& slices : std::exchange(other.slices_, {})) {
    const Assemble& p = slices.assemble;
    for (size_t i = 0; i < slices.terms.size(); ++i)
      add_slice({p.dim, p.ranges[i]}, p.size, std::move(slices.terms[i]));
  }
  for (Scatters& scatters : std::exchange(other.scatters_, {})) {
    for (size_t i = 0; i < scatters.sources.size(); ++i)
      add_scattered(scatters.scatter, scatters.sources[i], scatters.indices[i]);
  }
  add(other.take());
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
  for (Slices& slices : slices_) flush(slices);
  slices_.clear();
  for (const Scatters& scatters : std::exchange(scatters_, {})) flush(scatters);
  if (const std::optional<DType> half = std::exchange(half_, {})) sum_ = sum_.to(*half);
  return std::move(sum_);
}

void Gradient::flush(Slices& slices) {
  // Slices taken in order arrive in reverse. Put back in order, a full set is copied rather than added to zeros.
  std::ranges::reverse(slices.assemble.ranges);
  std::ranges::reverse(slices.terms);
  add(std::move(dispatch(slices.assemble, slices.terms).front()));
}

}  // namespace lamina::internal
