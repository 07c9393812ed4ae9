#include <lamina/tensor/buffer/overlap.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>

namespace lamina::internal {
namespace {

/// Progressions with the same sums, by rising step. One whose gaps a finer one fills becomes part of that.
Progressions merged(Progressions terms) {
  std::ranges::sort(terms, {}, &Progression::step);
  Progressions kept;
  for (const Progression& term : terms) {
    if (term.reach() == 0) continue;
    Progression* finer = std::ranges::find_if(
        kept, [&](const Progression& p) { return term.step % p.step == 0 && term.step <= p.reach() + p.step; });
    if (finer == kept.end()) {
      kept.push_back(term);
    } else {
      finer->last += term.reach() / finer->step;
    }
  }
  return kept;
}

/// Looks for one offset from each progression so that they sum to a target. All its searches share the work limit.
class SumSearch {
 public:
  Overlap find(const Progressions& progressions, int64_t target) {
    if (target < 0) return Overlap::kNone;
    const Progressions terms = merged(progressions);
    int64_t reach = 0;
    for (const Progression& term : terms) reach += term.reach();
    return target > reach ? Overlap::kNone : descend(terms, reach, target);
  }

 private:
  /// Tries the offsets of the coarsest term. `target` is from 0 to `reach`, the largest sum of `terms`.
  Overlap descend(std::span<const Progression> terms, int64_t reach, int64_t target) {
    if (terms.empty()) return Overlap::kSome;
    work_left_ -= std::ssize(terms);
    if (work_left_ < 0) return Overlap::kUndecided;
    if (falls_in_gap(terms, reach, target)) return Overlap::kNone;

    const auto [step, last] = terms.back();
    const int64_t finer_reach = reach - terms.back().reach();
    for (int64_t i = std::min(last, target / step); i >= 0 && target - i * step <= finer_reach; --i) {
      const Overlap found = descend(terms.first(terms.size() - 1), finer_reach, target - i * step);
      if (found != Overlap::kNone) return found;
    }
    return Overlap::kNone;
  }

  /// The coarsest terms only give multiples of their common divisor, so the finer ones must supply the remainder.
  static bool falls_in_gap(std::span<const Progression> terms, int64_t reach, int64_t target) {
    int64_t divisor = 0;
    for (size_t i = terms.size(); i-- > 0;) {
      divisor = std::gcd(divisor, terms[i].step);
      reach -= terms[i].reach();
      if (target % divisor > reach) return true;
    }
    return false;
  }

  int64_t work_left_ = kOverlapWorkLimit;
};

}  // namespace

Footprint::Footprint(const DenseTensor& x)
    : begin_(reinterpret_cast<uintptr_t>(x.bytes())), element_size_(static_cast<int64_t>(element_size(x.dtype()))) {
  if (numel_of(x.shape()) == 0 || x.form() == Form::kShapeOnly) return;
  span_ = element_size_;
  for (size_t dim = 0; dim < x.shape().size(); ++dim) {
    if (x.shape()[dim] == 1) continue;
    dims_.push_back({std::abs(x.strides()[dim]) * element_size_, x.shape()[dim] - 1});
    span_ += dims_.back().reach();
    if (x.strides()[dim] < 0) begin_ -= dims_.back().reach();
  }
  std::ranges::sort(dims_, {}, &Progression::step);
}

int64_t Footprint::width_modulo(int64_t period) const {
  int64_t width = element_size_;
  for (const Progression& dim : dims_) width += dim.step % period == 0 ? 0 : dim.reach();
  return std::min(width, period);
}

int64_t Footprint::period() const {
  int64_t best = 1;
  for (const Progression& dim : dims_) {
    if (dim.step > 0 && dim.step / width_modulo(dim.step) > best / width_modulo(best)) best = dim.step;
  }
  return best;
}

Overlap Footprint::overlap_with_itself() const {
  // Two indices meet if a move of at least 1 along some dim is undone by moves, either way, along the finer ones.
  // Counting those from their most negative makes each a progression of twice the length.
  SumSearch search;
  Progressions finer;
  int64_t finer_reach = 0;
  for (const Progression& dim : dims_) {
    Progressions moves = finer;
    moves.push_back({dim.step, dim.last - 1});
    const Overlap found = search.find(moves, finer_reach - dim.step);
    if (found != Overlap::kNone) return found;
    finer.push_back({dim.step, 2 * dim.last});
    finer_reach += dim.reach();
  }
  return Overlap::kNone;
}

Overlap Footprint::overlap_with(const Footprint& other) const {
  const uintptr_t other_end = other.begin_ + other.span_;
  if (std::max(begin_, other.begin_) >= std::min(begin_ + span_, other_end)) return Overlap::kNone;
  // A footprint is its own mirror image, so a shared byte is an offset up from the first byte of this one and an offset
  // down from the last of the other.
  Progressions terms = dims_;
  terms.append(other.dims_.begin(), other.dims_.end());
  terms.push_back({1, element_size_ - 1 + other.element_size_ - 1});
  return SumSearch().find(terms, static_cast<int64_t>(other_end - 1 - begin_));
}

}  // namespace lamina::internal
