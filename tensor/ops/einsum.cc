#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/contraction_order.h>
#include <lamina/tensor/ops/diagonal.h>
#include <lamina/tensor/ops/einsum.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>

#include <array>

namespace lamina {

using namespace internal;

namespace {

// Labels 0 to 51 are the letters, in ASCII order. The rest are for the dims under "...", aligned at their end.
constexpr int kLetters = 52;
constexpr int kLabels = 64;
constexpr size_t kMostOperands = 256;

/// The subscripts of one operand, or of the result.
struct Subscripts {
  explicit Subscripts(std::string_view text) {
    for (size_t i = 0; i < text.size(); ++i) {
      if (absl::ascii_isalpha(text[i])) {
        letters.push_back(absl::ascii_isupper(text[i]) ? text[i] - 'A' : text[i] - 'a' + kLetters / 2);
      } else if (text.substr(i, 3) == "..." && !ellipsis) {
        ellipsis = letters.size();
        i += 2;
      } else {
        fail("subscripts are letters and at most one \"...\", but got \"", text, "\".");
      }
    }
  }

  Dims with_ellipsis_of(int rank) const {
    if (rank > kLabels - kLetters) fail("\"...\" can stand for at most ", kLabels - kLetters, " dims.");
    Dims labels = letters;
    for (int label = kLabels - 1; ellipsis && label >= kLabels - rank; --label)
      labels.insert(labels.begin() + *ellipsis, label);
    return labels;
  }

  Dims letters;
  std::optional<size_t> ellipsis;
};

LabelSet set_of(const Dims& labels) {
  LabelSet set = 0;
  for (const int label : labels) set |= LabelSet{1} << label;
  return set;
}

bool has(LabelSet set, int label) { return (set >> label & 1) != 0; }

struct Term {
  Tensor x;
  Dims labels;

  /// Removes the labels that pass `test`, and gives the dims that had them.
  template <class Test>
  Dims drop_labels(const Test& test) {
    Dims dropped;
    Dims rest;
    for (int dim = 0; dim < x.dim(); ++dim) {
      if (test(labels[dim], dim)) {
        dropped.push_back(dim);
      } else {
        rest.push_back(labels[dim]);
      }
    }
    labels = rest;
    return dropped;
  }

  void take_diagonals() {
    for (int second = 1; second < x.dim(); ++second) {
      const int label = labels[second];
      const int first = static_cast<int>(std::ranges::find(labels, label) - labels.begin());
      if (first == second) continue;
      if (x.size(first) != x.size(second))
        fail("a subscript repeats over dims of different sizes in shape ", x.shape(), ".");
      drop_labels([&](int /*label*/, int dim) { return dim == first || dim == second; });
      labels.push_back(label);
      x = diagonal(x, 0, first, second);
      second = 0;
    }
  }
};

class Summation {
 public:
  Summation(std::string equation, const std::vector<Tensor>& operands) {
    std::erase_if(equation, absl::ascii_isspace);
    const std::vector<std::string> sides = absl::StrSplit(equation, absl::MaxSplits("->", 1));
    const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
    if (inputs.size() != operands.size())
      fail("\"", equation, "\" has ", inputs.size(), " operands, but got ", operands.size(), ".");
    if (operands.size() > kMostOperands) fail("there can be at most ", kMostOperands, " operands.");
    sizes_.fill(1);
    DType dtype = kBool;
    for (const Tensor& x : operands) dtype = promote_types(dtype, x.dtype());
    for (size_t i = 0; i < inputs.size(); ++i) add_operand(inputs[i], operands[i].to(dtype));
    result_ = sides.size() == 2 ? explicit_result(sides[1]) : implicit_result();
  }

  Tensor evaluate() && {
    // Dims that broadcast go first, so that what only one term has can be summed before any product.
    for (Term& term : terms_) {
      term.x = squeeze(term.x, term.drop_labels([&](int label, int dim) { return term.x.size(dim) != sizes_[label]; }));
    }
    std::vector<LabelSet> sets;
    for (Term& term : terms_) {
      const Term own = std::exchange(term, {});
      term = summed(own, needed_labels());
      sets.push_back(set_of(term.labels));
    }
    for (const auto& [a, b] : choose_contraction_order(sets, set_of(result_), sizes_)) {
      const Term left = std::exchange(terms_[a], {});
      const Term right = std::exchange(terms_[b], {});
      terms_.push_back(product(left, right, needed_labels()));
    }
    const Term& last = terms_.back();
    Dims order;
    for (const int label : result_)
      order.push_back(static_cast<int>(std::ranges::find(last.labels, label) - last.labels.begin()));
    return permute(last.x, order);
  }

 private:
  void add_operand(const std::string& text, const Tensor& x) {
    const Subscripts subscripts(text);
    const int unnamed = x.dim() - static_cast<int>(subscripts.letters.size());
    if (unnamed < 0 || (unnamed > 0 && !subscripts.ellipsis))
      fail("subscripts \"", text, "\" do not fit shape ", x.shape(), ".");
    ellipsis_rank_ = std::max(ellipsis_rank_, unnamed);
    Term term{x, subscripts.with_ellipsis_of(unnamed)};
    for (const int label : term.labels) ++uses_[label];
    term.take_diagonals();
    for (int dim = 0; dim < term.x.dim(); ++dim) {
      int64_t& size = sizes_[term.labels[dim]];
      if (size == 1) size = term.x.size(dim);
      if (term.x.size(dim) != size && term.x.size(dim) != 1) {
        fail("\"", text, "\" has shape ", x.shape(), ", but one of its subscripts has size ", size,
             " in an earlier operand.");
      }
    }
    terms_.push_back(std::move(term));
  }

  Dims explicit_result(const std::string& text) const {
    Dims labels = Subscripts(text).with_ellipsis_of(ellipsis_rank_);
    for (const int label : labels) {
      if (uses_[label] == 0 || std::ranges::count(labels, label) > 1) {
        fail("each subscript of the result \"", text, "\" must come from an operand, and appear once.");
      }
    }
    return labels;
  }

  Dims implicit_result() const {
    Dims labels = dim_range(kLabels - ellipsis_rank_, kLabels);
    for (int label = 0; label < kLetters; ++label) {
      if (uses_[label] == 1) labels.push_back(label);
    }
    return labels;
  }

  LabelSet needed_labels() const {
    LabelSet needed = set_of(result_);
    for (const Term& term : terms_) needed |= set_of(term.labels);
    return needed;
  }

  static Term summed(Term term, LabelSet needed) {
    const Dims dims = term.drop_labels([&](int label, int /*dim*/) { return !has(needed, label); });
    return {dims.empty() ? term.x : sum(term.x, dims).to(term.x.dtype()), term.labels};
  }

  /// The result's own order comes first, so that the last product is laid out as asked.
  Term product(const Term& a, const Term& b, LabelSet needed) const {
    const LabelSet kept = (set_of(a.labels) | set_of(b.labels)) & needed;
    Dims labels;
    for (const Dims* source : {&result_, &a.labels, &b.labels}) {
      for (const int label : *source) {
        if (has(kept, label) && !contains(labels, label)) labels.push_back(label);
      }
    }
    return {contract(a.x, a.labels, b.x, b.labels, labels), labels};
  }

  std::vector<Term> terms_;
  Dims result_;
  std::array<int64_t, kLabels> sizes_{};
  std::array<int, kLabels> uses_{};
  int ellipsis_rank_ = 0;
};

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
  const Call call("einsum");
  LAMINA_WIDEN_HALVES(einsum, equation, operands);
  return Summation(std::string(equation), operands).evaluate();
}

}  // namespace lamina
