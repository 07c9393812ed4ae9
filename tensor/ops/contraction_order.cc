#include <lamina/tensor/ops/contraction_order.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

namespace lamina::internal {
namespace {

/// Trying every order of n terms takes 3^n steps.
constexpr size_t kMostTermsToSearch = 8;

class Planner {
 public:
  Planner(std::vector<LabelSet> terms, LabelSet result, std::span<const int64_t> sizes)
      : labels_(std::move(terms)), live_(labels_.size()), result_(result), sizes_(sizes) {
    std::iota(live_.begin(), live_.end(), 0);
  }

  ContractionOrder plan() && {
    while (live_.size() > kMostTermsToSearch) multiply_greedily();
    search();
    return std::move(order_);
  }

 private:
  double volume(LabelSet labels) const {
    double product = 1;
    for (; labels != 0; labels &= labels - 1) product *= static_cast<double>(sizes_[std::countr_zero(labels)]);
    return product;
  }

  /// The labels that the product of the live terms for which `chosen(position)` holds has to keep.
  template <class Chosen>
  LabelSet kept_labels(const Chosen& chosen) const {
    LabelSet inside = 0;
    LabelSet outside = result_;
    for (size_t i = 0; i < live_.size(); ++i) (chosen(i) ? inside : outside) |= labels_[live_[i]];
    return inside & outside;
  }

  size_t record(size_t a, size_t b, LabelSet labels) {
    order_.emplace_back(a, b);
    labels_.push_back(labels);
    return labels_.size() - 1;
  }

  /// Takes the pair whose product shrinks the total size the most.
  void multiply_greedily() {
    double best = INFINITY;
    std::pair<size_t, size_t> pair = {0, 1};
    const auto product_of = [&](size_t a, size_t b) { return kept_labels([&](size_t i) { return i == a || i == b; }); };
    for (size_t b = 1; b < live_.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        const double growth = volume(product_of(a, b)) - volume(labels_[live_[a]]) - volume(labels_[live_[b]]);
        if (growth < best) std::tie(best, pair) = std::pair(growth, std::pair(a, b));
      }
    }
    live_[pair.first] = record(live_[pair.first], live_[pair.second], product_of(pair.first, pair.second));
    live_.erase(live_.begin() + static_cast<ptrdiff_t>(pair.second));
  }

  /// The cheapest way to multiply out a subset of the live terms.
  struct Best {
    LabelSet labels = 0;
    double cost = 0;
    size_t first_half = 0;
  };

  void search() {
    std::vector<Best> best(size_t{1} << live_.size());
    for (size_t subset = 1; subset < best.size(); ++subset) {
      best[subset].labels = kept_labels([&](size_t i) { return (subset >> i & 1) != 0; });
      for (size_t half = (subset - 1) & subset; half != 0; half = (half - 1) & subset) {
        const Best& a = best[half];
        const Best& b = best[subset ^ half];
        const double cost = a.cost + b.cost + volume(a.labels | b.labels);
        if (best[subset].first_half == 0 || cost <= best[subset].cost) best[subset] = {best[subset].labels, cost, half};
      }
    }
    follow(best, best.size() - 1);
  }

  size_t follow(const std::vector<Best>& best, size_t subset) {
    if (std::has_single_bit(subset)) return live_[std::countr_zero(subset)];
    const size_t a = follow(best, best[subset].first_half);
    const size_t b = follow(best, subset ^ best[subset].first_half);
    return record(a, b, best[subset].labels);
  }

  std::vector<LabelSet> labels_;
  std::vector<size_t> live_;
  LabelSet result_;
  std::span<const int64_t> sizes_;
  ContractionOrder order_;
};

}  // namespace

ContractionOrder choose_contraction_order(std::vector<LabelSet> terms, LabelSet result,
                                          std::span<const int64_t> sizes) {
  return Planner(std::move(terms), result, sizes).plan();
}

}  // namespace lamina::internal
