#include <lamina/tensor/ops/literal.h>
#include <lamina/transforms/compiler/algebra/expansion.h>
#include <lamina/transforms/compiler/axes.h>

#include <map>

namespace lamina::internal {
namespace {

using ByDim = std::vector<Labels>;

/// The terms that a node's result stands for. `rest` is the term without it, and `dims` were its labels.
class Substitution {
 public:
  Substitution(Rewriter& rewriter, const Node& node, Term rest, ByDim dims)
      : rewriter_(rewriter), node_(node), rest_(std::move(rest)), dims_(std::move(dims)) {}

  /// `Reshape`, `Cast` and `Detach` change no element.
  template <class P>
  Terms of(const P& /*p*/) {
    return {times({{node_.operands[0], chained(dims_)}})};
  }

  Terms of(const Expand& /*p*/) { return {times({broadcast(0)})}; }
  Terms of(const ProductSum& /*p*/) {
    return {times({broadcast(0), broadcast(1)}), times({broadcast(2), broadcast(3)})};
  }

  Terms of(const Permute& p) {
    ByDim source(dims_.size());
    for (size_t dim = 0; dim < dims_.size(); ++dim) source[p.dims[dim]] = dims_[dim];
    return {times({{node_.operands[0], chained(source)}})};
  }

  Terms of(const Unary& p) {
    return {p.function == Unary::kNeg ? times({broadcast(0)}, -1) : times({broadcast(0), broadcast(0)})};
  }

  Terms of(const Binary& p) {
    Factor second = broadcast(1);
    if (p.function == Binary::kDiv) second.value = rewriter_.add(Unary{Unary::kReciprocal}, second.value);
    if (p.function == Binary::kDiv || p.function == Binary::kMul) return {times({broadcast(0), second})};
    return {times({broadcast(0)}), times({second}, p.function == Binary::kSub ? -1 : 1)};
  }

  Terms of(const Sum& p) {
    ByDim source;
    auto next = dims_.begin();
    for (int dim = 0; dim < rank_of(shape(0)); ++dim) {
      const bool summed = contains(p.dims, dim);
      source.push_back(summed ? new_label(shape(0)[dim]) : *next);
      if (!summed || p.keepdim) ++next;
    }
    return {times({{node_.operands[0], chained(source)}})};
  }

  /// The square of the norm.
  Terms of(const Norm& p) {
    Terms terms = of(Sum{p.dims, p.keepdim});
    terms[0].factors.push_back(terms[0].factors.back());
    return terms;
  }

  Terms of(const Contract& p) {
    std::map<int, Labels> labels;
    for (size_t dim = 0; dim < dims_.size(); ++dim) labels[p.result[dim]] = dims_[dim];
    const auto factor = [&](int operand, const Dims& own) {
      ByDim source;
      for (size_t dim = 0; dim < own.size(); ++dim) {
        if (!labels.contains(own[dim])) labels[own[dim]] = new_label(shape(operand)[dim]);
        source.push_back(labels[own[dim]]);
      }
      return Factor{node_.operands[operand], chained(source)};
    };
    return {times({factor(0, p.lhs), factor(1, p.rhs)})};
  }

  /// The source times a one-hot factor.
  Terms of(const ScatterAdd& p) {
    const Labels slots = dims_[p.dim];
    for (int dim = 0; dim < rank_of(p.shape); ++dim) {
      if (dim == p.dim || shape(0)[dim] != p.shape[dim]) dims_[dim] = new_label(shape(0)[dim]);
    }
    Factor one_hot = broadcast(1);
    std::vector<Factor> factors = {broadcast(0)};
    ValueId& index = one_hot.value;
    const auto with = [&](Binary::Function function, int64_t number) {
      return rewriter_.add(Binary{function}, {index, rewriter_.number(number, kInt64)});
    };
    if (p.rules.skipped.enabled) {
      const ValueId counts = with(Binary::kNe, p.rules.skipped.value);
      factors.push_back({counts, one_hot.labels});
      index = rewriter_.add(Where{}, {counts, index, rewriter_.number(0, kInt64)});
    }
    if (p.rules.negative)
      index = rewriter_.add(Where{}, {with(Binary::kLt, 0), with(Binary::kAdd, p.shape[p.dim]), index});
    one_hot.slots = slots;
    if (!slots.empty()) factors.push_back(one_hot);
    return {times(factors)};
  }

  /// The input's patches times the output. The result's dims are [samples, groups, out, in, taps...].
  Terms of(const Convolution& p) {
    const Labels images = new_label(shape(0)[1]);
    ByDim patch_dims = {dims_[0], images, dims_[1], dims_[3]};
    ByDim output_dims = {dims_[0], images, dims_[1], dims_[2]};
    ValueId patches = node_.operands[0];
    for (int dim = 3; const WindowAxis& axis : p.windows) {
      constexpr int64_t kPadding = -1;
      std::vector<int64_t> positions;
      for (int64_t i = 0; i < axis.taps * axis.output; ++i) {
        const int64_t position = i / axis.output * axis.dilation + i % axis.output * axis.stride - axis.before;
        positions.push_back(position >= 0 && position < axis.input ? position : kPadding);
      }
      const Shape column = with_size(unit_shape(shape(0).size()), dim, std::ssize(positions));
      patches = rewriter_.add(Gather{dim, {.skipped = {true, kPadding}}},
                              {patches, rewriter_.constant(tensor(positions, column))});
      output_dims.push_back(new_label(axis.output));
      patch_dims.insert(patch_dims.end(), {dims_[++dim], output_dims.back()});
    }
    return {times({{patches, chained(patch_dims)}, {node_.operands[1], chained(output_dims)}})};
  }

 private:
  const Shape& shape(int operand) const { return rewriter_.shape(node_.operands[operand]); }
  Labels new_label(int64_t size) { return rest_.new_labels({size})[0]; }

  Factor broadcast(int operand) const {
    const Shape& own = shape(operand);
    ByDim source;
    for (size_t dim = 0; dim < own.size(); ++dim) {
      if (own[dim] != 1) source.push_back(dims_[dims_.size() - own.size() + dim]);
    }
    return {node_.operands[operand], chained(source)};
  }

  Term times(const std::vector<Factor>& factors, double coefficient = 1) const {
    Term term = rest_;
    term.factors.insert(term.factors.end(), factors.begin(), factors.end());
    term.coefficient *= coefficient;
    return term;
  }

  Rewriter& rewriter_;
  const Node& node_;
  Term rest_;
  ByDim dims_;
};

}  // namespace

std::optional<Terms> substitute(Rewriter& rewriter, Term term, size_t factor, const Node& node) {
  Shape shape = rewriter.shape(node.results[0]);
  if (node.primitive.is_one_of<Reshape>()) shape = {numel_of(shape)};
  if (const auto* convolution = node.primitive.get_if<Convolution>()) {
    shape[1] /= convolution->groups;
    shape = with_dim(shape, 1, convolution->groups);
  }
  std::optional<ByDim> dims = term.by_dim(factor, shape);
  if (!dims) return std::nullopt;
  term.factors.erase(term.factors.begin() + static_cast<ptrdiff_t>(factor));
  Substitution substitution(rewriter, node, std::move(term), std::move(*dims));
  return node.primitive.visit([&](const auto& p) { return substitution.of(p); });
}

std::optional<Terms> expand_fully(Rewriter& rewriter, Terms terms, absl::FunctionRef<bool(ValueId)> is_open) {
  constexpr size_t kMostTerms = 64;
  constexpr size_t kMostFactors = 8;
  Terms finished;
  while (!terms.empty()) {
    Term term = std::move(terms.back());
    terms.pop_back();
    if (terms.size() + finished.size() >= kMostTerms || term.factors.size() > kMostFactors) return std::nullopt;
    const auto open = std::ranges::find_if(term.factors, is_open, &Factor::value);
    if (open == term.factors.end()) {
      finished.push_back(std::move(term));
      continue;
    }
    const std::optional<Terms> parts =
        substitute(rewriter, term, open - term.factors.begin(), *rewriter.producer(open->value));
    if (!parts) return std::nullopt;
    terms.insert(terms.end(), parts->begin(), parts->end());
  }
  return finished;
}

}  // namespace lamina::internal
