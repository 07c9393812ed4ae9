#include <lamina/tensor/linalg/matrices.h>
#include <lamina/transforms/compiler/algebra/bounds.h>
#include <lamina/transforms/compiler/algebra/evaluation.h>

#include <cmath>
#include <numeric>

// A sum that is linear in the open values adds the same products in another order, so its rounding error is like that
// of the sum as written, and only an intermediate product can newly leave the dtype's range. But if the open values are
// sums themselves, what cancelled early as written may now cancel last. Then float32 is computed in float64, and in
// float64 the terms are held against their total.
//
// A product of two open sums is another matter: (a - b)² from a² - 2ab + b² loses twice the digits that a - b does. So
// it is computed in float64, and each of the two is checked for cancellation. If one has N terms whose squares add up
// to D, the error of its square is at most about epsilon N D, which is held against the square itself.
namespace lamina::internal {
namespace {

using IsOpen = absl::FunctionRef<bool(ValueId)>;

/// The most that N D may exceed the square by. Terms that have nothing in common give N. Within this, the float32
/// rounding of a few terms stays below 1e-5 of their sum, which clipping relies on.
double most_cancellation(double terms) { return std::max(1600.0, 16 * terms); }

double count_of_products(const Term& term) {
  return std::accumulate(term.sizes.begin(), term.sizes.end(), 1.0, std::multiplies());
}

/// Whether a node adds things up, so that it can cancel.
bool adds(const Rewriter& rewriter, const Node& node) {
  return node.primitive.visit([&]<class P>(const P& p) {
    if constexpr (std::same_as<P, Binary>) {
      return p.function == Binary::kAdd || p.function == Binary::kSub;
    } else if constexpr (std::same_as<P, Contract>) {
      const Shape& shape = rewriter.shape(node.operands[0]);
      return std::ranges::any_of(dim_range(0, rank_of(shape)),
                                 [&](int dim) { return shape[dim] > 1 && !contains(p.result, p.lhs[dim]); });
    } else {
      return kIsOneOf<P, Sum, ProductSum, ScatterAdd, Convolution>;
    }
  });
}

/// A sum of squares of one open value, weighted by the sizes of closed ones.
struct Square {
  Factor base;
  Term weights;
  Labels result;  ///< Those of the whole sum, of which `weights.result` has the ones that matter here.
};

/// Finds where open values multiply each other.
class Products {
 public:
  Products(Rewriter& rewriter, IsOpen is_open) : rewriter_(rewriter), is_open_(is_open) {}

  /// False if three sums are multiplied, for which there is no bound. The term must have a full expansion.
  bool search(const Term& term) {
    std::vector<size_t> sums;
    std::optional<size_t> other;
    for (size_t i = 0; i < term.factors.size(); ++i) {
      if (!is_open_(term.factors[i].value)) continue;
      is_quadratic = is_quadratic || other || !sums.empty();
      if (adds(rewriter_, *rewriter_.producer(term.factors[i].value))) {
        sums.push_back(i);
      } else {
        other = i;
      }
    }
    has_sums = has_sums || !sums.empty();
    if (other || sums.size() == 1) {
      const size_t next = other ? *other : sums[0];
      const std::optional<Terms> parts =
          substitute(rewriter_, term, next, *rewriter_.producer(term.factors[next].value));
      return parts && std::ranges::all_of(*parts, [&](const Term& part) { return search(part); });
    }
    if (sums.size() != 2) return sums.empty();
    const bool is_square = term.factors[sums[0]] == term.factors[sums[1]];
    return add_square(term, sums[0]) && (is_square || add_square(term, sums[1]));
  }

  bool is_quadratic = false;
  bool has_sums = false;
  std::vector<Square> squares;

 private:
  bool add_square(const Term& term, size_t factor) {
    Square square{term.factors[factor], term, term.result};
    Term alone = term;
    alone.factors = {square.base};
    Products inside(rewriter_, is_open_);
    if (!inside.search(alone) || !inside.squares.empty()) return false;

    std::erase_if(square.weights.factors, [&](const Factor& f) { return is_open_(f.value); });
    Labels used = square.base.labels;
    for (Factor& weight : square.weights.factors) {
      used = chained({used, weight.labels, weight.slots});
      const bool is_signed = weight.slots.empty() && rewriter_.graph().dtype(weight.value) != kBool;
      if (is_signed) weight.value = rewriter_.add(Unary{Unary::kAbs}, weight.value);
    }
    square.weights.result = among(term.result, used);
    square.weights.coefficient = 1;
    squares.push_back(std::move(square));
    return true;
  }

  Rewriter& rewriter_;
  IsOpen is_open_;
};

class Bounds {
 public:
  Bounds(Rewriter& rewriter, IsOpen is_open, const TensorType& type)
      : rewriter_(rewriter), is_open_(is_open), type_(type) {}

  ValueId both(ValueId a, ValueId b) { return apply(Binary::kMul, a, b); }
  ValueId is_finite(ValueId x) { return apply(Binary::kLt, size_of(x), number(INFINITY, x)); }

  /// Whether the open value of `square` cancels little, for each element of the sum.
  std::optional<ValueId> cancels_little(const Square& square) {
    Term whole = square.weights;
    const auto first_own = static_cast<ptrdiff_t>(whole.factors.size());
    whole.factors.push_back(square.base);
    std::optional<Terms> diagonal = expand_fully(rewriter_, {whole}, is_open_);
    whole.factors.push_back(square.base);
    const std::optional<Terms> squared = expand_fully(rewriter_, {whole}, is_open_);
    if (!diagonal || !squared) return std::nullopt;
    double terms = 0;
    for (Term& term : *diagonal) {
      terms += count_of_products(term) / count_of_products(whole);
      term.coefficient *= term.coefficient;
      const std::vector<Factor> own(term.factors.begin() + first_own, term.factors.end());
      term.factors.insert(term.factors.end(), own.begin(), own.end());
    }
    const TensorType type{whole.sizes_of(whole.result), kFloat64};
    const ValueId apart = evaluate_terms(rewriter_, *diagonal, type);
    const ValueId least = apply(Binary::kMul, apart, number(terms / most_cancellation(terms), apart));
    const ValueId holds = apply(Binary::kLe, least, evaluate_terms(rewriter_, *squared, type));
    Shape spread;
    for (const int label : square.result) spread.push_back(contains(whole.result, label) ? whole.sizes[label] : 1);
    return rewriter_.reshape(rewriter_.expand(rewriter_.reshape(holds, spread), whole.sizes_of(square.result)),
                             type_.shape);
  }

  /// Whether `size` dwarfs what underflow can have cost. Each product may lose the smallest subnormal number, which the
  /// other factors then magnify.
  ValueId dwarfs_underflow(ValueId size, const Terms& terms) {
    ValueIds losses;
    for (const Term& term : terms) {
      const double products = count_of_products(term) / static_cast<double>(numel_of(type_.shape));
      ValueId loss = rewriter_.number(products * smallest_normal_of(type_.dtype), kFloat64);
      for (const Factor& factor : term.factors) {
        if (!is_floating_point(rewriter_.graph().dtype(factor.value))) continue;
        const ValueId norm = rewriter_.cast(norm_of(factor.value), kFloat64);
        // A factor of zeros loses nothing.
        const ValueId gain = apply(Binary::kMaximum, norm, rewriter_.add(Unary{Unary::kSign}, norm));
        loss = apply(Binary::kMul, loss, gain);
      }
      losses.push_back(loss);
    }
    return apply(Binary::kLe, rewriter_.add_up(losses), rewriter_.cast(size_of(size), kFloat64));
  }

  /// Whether a total of `size` has lost few digits to the cancellation of its terms.
  ValueId rivals_terms(ValueId size, const Terms& terms) {
    constexpr double kMostCancellation = 1000;
    ValueIds sizes;
    for (const Term& term : terms) sizes.push_back(norm_of(evaluate_terms(rewriter_, {term}, type_)));
    return apply(Binary::kLe, rewriter_.add_up(sizes), apply(Binary::kMul, size, number(kMostCancellation, size)));
  }

  ValueId norm_of(ValueId x) {
    const int rank = rank_of(rewriter_.shape(x));
    return rank == 0 ? size_of(x) : rewriter_.add(Norm{dim_range(0, rank), /*keepdim=*/false}, x);
  }

 private:
  ValueId apply(Binary::Function function, ValueId a, ValueId b) { return rewriter_.add(Binary{function}, {a, b}); }
  ValueId size_of(ValueId x) { return rewriter_.add(Unary{Unary::kAbs}, x); }
  ValueId number(double value, ValueId like) { return rewriter_.number(value, rewriter_.graph().dtype(like)); }

  Rewriter& rewriter_;
  IsOpen is_open_;
  const TensorType& type_;
};

}  // namespace

std::optional<BoundedSum> bounded_sum(Rewriter& rewriter, const Node& sum, IsOpen is_open, bool examples_are_checked) {
  const TensorType& type = rewriter.graph().types[sum.results[0]];
  Term whole;
  whole.result = chained(whole.new_labels(type.shape));
  whole.factors.push_back({sum.results[0], whole.result});
  const Terms first = substitute(rewriter, whole, 0, sum).value();
  const std::optional<Terms> terms = expand_fully(rewriter, first, is_open);
  Products products(rewriter, is_open);
  if (!terms || !products.search(first[0])) return std::nullopt;

  Bounds bounds(rewriter, is_open, type);
  if (!products.is_quadratic) {
    const bool may_cancel = products.has_sums && !examples_are_checked;
    const ValueId value =
        rewriter.cast(evaluate_terms(rewriter, *terms, {type.shape, may_cancel ? kFloat64 : type.dtype}), type.dtype);
    const ValueId size = bounds.norm_of(value);
    ValueId is_accurate = bounds.both(bounds.is_finite(size), bounds.dwarfs_underflow(size, *terms));
    if (may_cancel && type.dtype == kFloat64 && terms->size() > 1)
      is_accurate = bounds.both(is_accurate, bounds.rivals_terms(size, *terms));
    return BoundedSum{.value = value, .is_accurate = is_accurate, .is_quadratic = false, .may_cancel = may_cancel};
  }

  const ValueId wide = evaluate_terms(rewriter, *terms, {type.shape, kFloat64});
  const bool is_norm = sum.primitive.is_one_of<Norm>();
  const ValueId value = rewriter.cast(is_norm ? rewriter.add(Unary{Unary::kSqrt}, wide) : wide, type.dtype);
  ValueId is_accurate = bounds.is_finite(value);
  // Products of a few float32 numbers cannot underflow in float64.
  if (type.dtype == kFloat64) is_accurate = bounds.both(is_accurate, bounds.dwarfs_underflow(wide, *terms));
  for (const Square& square : products.squares) {
    const std::optional<ValueId> holds = bounds.cancels_little(square);
    if (!holds) return std::nullopt;
    is_accurate = bounds.both(is_accurate, *holds);
  }
  return BoundedSum{.value = value, .is_accurate = is_accurate, .is_quadratic = true, .may_cancel = false};
}

}  // namespace lamina::internal
