#include <lamina/tensor/ops/factories.h>
#include <lamina/transforms/compiler/algebra/cost.h>
#include <lamina/transforms/compiler/algebra/evaluation.h>
#include <lamina/transforms/compiler/axes.h>

#include <bit>
#include <cmath>

namespace lamina::internal {
namespace {

/// The labels of `a`, and then the new ones of `b`.
Labels united(const Labels& a, const Labels& b) { return chained({a, among(b, a, /*wanted=*/false)}); }

class Evaluation {
 public:
  Evaluation(Rewriter& rewriter, Term term, DType dtype) : rewriter_(rewriter), term_(std::move(term)), dtype_(dtype) {}

  /// It has a dim for each label of the result.
  ValueId run() {
    // A label that spans dims would make its reshape a copy.
    for (size_t i = 0; i < term_.factors.size(); ++i) term_.by_dim(i, rewriter_.shape(term_.factors[i].value));
    for (int label = 0; label < std::ssize(term_.sizes); ++label) {
      if (uses_of(label) == 0 && !contains(term_.result, label))
        term_.coefficient *= static_cast<double>(term_.sizes[label]);
    }
    pair_one_hots();
    const std::optional<Factor> scattered = take_scattered_one_hot();
    for (Factor& factor : term_.factors) {
      if (!factor.slots.empty())
        factor = equality(factor,
                          {rewriter_.constant(arange(numel_of(term_.sizes_of(factor.slots)), kInt64)), factor.slots});
      factor.value = rewriter_.cast(factor.value, dtype_);
    }
    if (term_.coefficient != 1) term_.factors.push_back({rewriter_.number(term_.coefficient, dtype_), {}});
    return filled_out(scattered ? scatter(*scattered) : product(term_.result), term_.result);
  }

 private:
  int64_t uses_of(int label) const {
    return std::ranges::count_if(
        term_.factors, [&](const Factor& f) { return contains(f.labels, label) || contains(f.slots, label); });
  }

  /// The factor with a dim for each of `labels`, of size 1 where it lacks one.
  ValueId arranged(const Factor& factor, const Labels& labels) {
    Permute order;
    Shape shape;
    for (const int label : labels) {
      const bool has = contains(factor.labels, label);
      if (has) order.dims.push_back(position_of(factor.labels, label));
      shape.push_back(has ? term_.sizes[label] : 1);
    }
    const ValueId x = rewriter_.reshape(factor.value, term_.sizes_of(factor.labels));
    return rewriter_.reshape(std::ranges::is_sorted(order.dims) ? x : rewriter_.add(order, x), shape);
  }

  ValueId filled_out(const Factor& factor, const Labels& labels) {
    return rewriter_.expand(arranged(factor, labels), term_.sizes_of(labels));
  }

  Factor equality(const Factor& a, const Factor& b) {
    const Labels labels = united(a.labels, b.labels);
    return {rewriter_.add(Binary{Binary::kEq}, {arranged(a, labels), arranged(b, labels)}), labels};
  }

  /// The sum over the slots of two one-hot factors is 1 where their indices are equal.
  void pair_one_hots() {
    std::vector<Factor>& factors = term_.factors;
    for (size_t i = 0; i < factors.size(); ++i) {
      const Labels slots = factors[i].slots;
      const auto partner =
          std::find_if(factors.begin() + i + 1, factors.end(), [&](const Factor& f) { return f.slots == slots; });
      const bool only_theirs =
          std::ranges::all_of(slots, [&](int label) { return uses_of(label) == 2 && !contains(term_.result, label); });
      if (slots.empty() || partner == factors.end() || !only_theirs) continue;
      factors[i] = equality(factors[i], *partner);
      factors.erase(partner);
    }
  }

  /// A one-hot factor whose slots only the result has is a scatter.
  std::optional<Factor> take_scattered_one_hot() {
    const auto found = std::ranges::find_if(term_.factors, [&](const Factor& f) {
      return !f.slots.empty() && std::ranges::all_of(f.slots, [&](int label) {
        return uses_of(label) == 1 && contains(term_.result, label);
      });
    });
    if (found == term_.factors.end()) return std::nullopt;
    Factor one_hot = std::move(*found);
    term_.factors.erase(found);
    return one_hot;
  }

  Factor scatter(const Factor& one_hot) {
    const Labels kept = among(term_.result, one_hot.slots, /*wanted=*/false);
    const Labels items = among(one_hot.labels, kept, /*wanted=*/false);
    const Labels all = chained({items, kept});
    const auto as_rows = [&](ValueId x) {
      const Shape& shape = rewriter_.shape(x);
      return rewriter_.reshape(
          x, with_dim({shape.begin() + items.size(), shape.end()}, 0, numel_of(term_.sizes_of(items))));
    };
    const ScatterAdd rows{0, with_dim(term_.sizes_of(kept), 0, numel_of(term_.sizes_of(one_hot.slots)))};
    return {rewriter_.add(rows, {as_rows(filled_out(product(all), all)), as_rows(arranged(one_hot, all))}),
            chained({one_hot.slots, kept})};
  }

  /// The product of all the factors, summed over the labels that are not `wanted`. The order is the cheapest, found by
  /// trying every way to part each set of factors in two.
  Factor product(const Labels& wanted) {
    struct Best {
      Labels labels;
      double cost = INFINITY;
      unsigned part = 0;
    };
    const unsigned all = (1U << term_.factors.size()) - 1;
    const auto count = [&](const Labels& labels) {
      double product = 1;
      for (const int label : labels) product *= static_cast<double>(term_.sizes[label]);
      return product;
    };
    std::vector<Best> best(all + 1);
    for (unsigned set = 1; set <= all; ++set) {
      std::array<Labels, 2> sides = {wanted, {}};
      for (size_t i = 0; i < term_.factors.size(); ++i)
        sides[set >> i & 1] = united(sides[set >> i & 1], term_.factors[i].labels);
      Best& own = best[set];
      own.labels = set == all ? among(wanted, sides[1]) : among(sides[1], sides[0]);
      if (std::has_single_bit(set)) own.cost = 0;
      for (unsigned part = (set - 1) & set; part > (set ^ part); part = (part - 1) & set) {
        const Best& a = best[set ^ part];
        const Best& b = best[part];
        const double cost =
            a.cost + b.cost +
            cost_of_product(count(united(a.labels, b.labels)), count(a.labels) + count(b.labels), count(own.labels));
        if (cost < own.cost) own = {own.labels, cost, part};
      }
    }
    const auto build = [&](const auto& self, unsigned set) -> Factor {
      if (std::has_single_bit(set)) return summed(term_.factors[std::countr_zero(set)], best[set].labels);
      const Factor first = self(self, set ^ best[set].part);
      return multiplied(first, self(self, best[set].part), best[set].labels);
    };
    return build(build, all);
  }

  Factor summed(const Factor& factor, const Labels& wanted) {
    Sum sum{{}, /*keepdim=*/false};
    for (const int label : among(factor.labels, wanted, /*wanted=*/false))
      sum.dims.push_back(position_of(factor.labels, label));
    return sum.dims.empty() ? factor
                            : Factor{rewriter_.add(sum, arranged(factor, factor.labels)), among(factor.labels, wanted)};
  }

  Factor multiplied(const Factor& a, const Factor& b, const Labels& labels) {
    const bool contains_other = labels.size() == std::max(a.labels.size(), b.labels.size());
    if (contains_other && labels.size() == united(a.labels, b.labels).size()) {
      const Labels& order = a.labels.size() >= b.labels.size() ? a.labels : b.labels;
      return {rewriter_.add(Binary{Binary::kMul}, {arranged(a, order), arranged(b, order)}), order};
    }
    // Labels are numbered afresh, so that the same product in two terms is seen to be the same.
    const Labels all = united(a.labels, b.labels);
    const auto renamed = [&](Labels list) {
      for (int& label : list) label = position_of(all, label);
      return list;
    };
    const Contract product{renamed(a.labels), renamed(b.labels), renamed(labels)};
    return {rewriter_.add(product, {arranged(a, a.labels), arranged(b, b.labels)}), labels};
  }

  Rewriter& rewriter_;
  Term term_;
  DType dtype_;
};

}  // namespace

ValueId evaluate_terms(Rewriter& rewriter, const Terms& terms, const TensorType& type) {
  ValueIds values;
  for (const Term& term : terms)
    values.push_back(rewriter.reshape(Evaluation(rewriter, term, type.dtype).run(), type.shape));
  return rewriter.add_up(values);
}

}  // namespace lamina::internal
