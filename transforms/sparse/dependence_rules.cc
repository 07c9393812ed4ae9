#include <lamina/tensor/core/error.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/sparse/dependence_rules.h>

namespace lamina::internal {
namespace {

/// The union of what `through` makes of each operand that depends on anything.
template <class Through>
Dependence over_operands(const DependenceStep& step, const Through& through) {
  Dependence all;
  for (size_t i = 0; i < step.operands.size(); ++i) {
    if (step.operands[i].dependence != nullptr) all = step.algebra.united(all, through(step.operands[i], i));
  }
  return all;
}

/// `mask_of` says where the operand with a given number counts, or gives nothing if it counts everywhere.
template <class MaskOf>
Dependence element_by_element(const DependenceStep& step, const MaskOf& mask_of) {
  return over_operands(step, [&](const Facts& x, size_t i) {
    return step.algebra.spread(x.dependence, x.type.shape, step.shape, mask_of(i));
  });
}

Dependence element_by_element(const DependenceStep& step) {
  return element_by_element(step, [](size_t /*operand*/) { return Tensor(); });
}

Dependence of_products(const DependenceStep& step) {
  return element_by_element(step, [&](size_t i) { return support_of(step.operands[i ^ 1]); });
}

Dependence mixed_along(int dim, const DependenceStep& step) {
  return over_operands(step, [&](const Facts& x, size_t /*i*/) {
    return step.algebra.mixed(x.dependence, x.type.shape, {dim}, step.shape);
  });
}

Dependence matrix_by_matrix(const DependenceStep& step) {
  return over_operands(step, [&](const Facts& x, size_t /*i*/) {
    const int rank = static_cast<int>(x.type.shape.size());
    Shape to(step.shape.begin(), step.shape.begin() + rank - 2);
    to = joined(to, {numel_of(step.shape) / numel_of(to), 1});
    return step.algebra.mixed(x.dependence, x.type.shape, {rank - 2, rank - 1}, to);
  });
}

/// The number of the element that a lookup in a tensor of `shape` reads, or -1. It is undefined if that can vary.
Tensor places_read(const DependenceStep& step, const Gather& lookup, const Shape& shape, const Facts& index) {
  if (!index.value.defined()) return {};
  // An index in a branch that is never taken may be out of range.
  const Gather checked{lookup.dim, {lookup.rules.negative, lookup.rules.skipped}};
  return try_call([&] { return apply_primitive(checked, step.algebra.numbers(shape, 1), index.value) - 1; })
      .value_or(Tensor());
}

/// What `source` adds to the result, by the transpose of `lookup`.
Dependence scattered(const DependenceStep& step, const Gather& lookup, const Facts& source, const Facts& index) {
  DependenceAlgebra& algebra = step.algebra;
  const Shape both = broadcast_shapes(source.type.shape, index.type.shape);
  const Tensor places = places_read(step, lookup, step.shape, index);
  const Shape to = places.defined() ? step.shape : with_size(step.shape, lookup.dim, 1);
  const Tensor destinations = places.defined() ? places : algebra.numbers(to);
  const Shape all = broadcast_shapes(both, destinations.shape());
  const Dependence terms = algebra.united(algebra.spread(source.dependence, source.type.shape, all),
                                          algebra.spread(index.dependence, index.type.shape, all));
  return algebra.spread(algebra.collected({{{terms, expand(destinations, all)}}}, numel_of(to)), to, step.shape);
}

template <class P>
Dependence dependence_rule(const P& p, const DependenceStep& step) {
  DependenceAlgebra& algebra = step.algebra;
  const Facts& x = step.operands[0];
  if constexpr (kIsOneOf<P, Unary, Cast, Detach, Expand, IncompleteGamma, Nondifferentiable>) {
    return element_by_element(step);
  } else if constexpr (kIsOneOf<P, Reshape>) {
    return x.dependence;
  } else if constexpr (kIsOneOf<P, Permute, Narrow>) {
    return DependenceAlgebra::picked(x.dependence, apply_primitive(p, algebra.numbers(x.type.shape)));
  } else if constexpr (kIsOneOf<P, Sum, Norm, Extremum>) {
    return algebra.mixed(x.dependence, x.type.shape, p.dims, reduced_shape(x.type.shape, p.dims, /*keepdim=*/true));
  } else if constexpr (kIsOneOf<P, Fourier, Softmax, LogSumExp, Standardize, RowSlope, ArgExtremum, Argsort>) {
    return mixed_along(p.dim, step);
  } else if constexpr (kIsOneOf<P, Solve, SolveTriangular>) {
    return x.dependence == nullptr ? mixed_along(static_cast<int>(step.shape.size()) - 2, step)
                                   : matrix_by_matrix(step);
  } else if constexpr (kIsOneOf<P, Lu, Determinant, Diagonalize, Cofactors, Cholesky, Qr, Eigh, Eig, Svd, PseudoInverse,
                                MatrixExp>) {
    return matrix_by_matrix(step);
  } else {
    return algebra.spread(
        over_operands(step, [&](const Facts& operand, size_t /*i*/) { return algebra.everything(operand.dependence); }),
        {}, step.shape);
  }
}

bool is_product(const Binary& p) { return p.function == Binary::kMul || p.function == Binary::kTwiceProduct; }

Dependence dependence_rule(const Binary& p, const DependenceStep& step) {
  return is_product(p) ? of_products(step) : element_by_element(step);
}

Dependence dependence_rule(const ProductSum& /*p*/, const DependenceStep& step) { return of_products(step); }

Dependence dependence_rule(const Where& /*p*/, const DependenceStep& step) {
  const Facts& condition = step.operands[0];
  return element_by_element(step, [&](size_t i) {
    if (i == 1) return support_of(condition);
    return i == 2 && condition.value.defined() ? ~condition.value : Tensor();
  });
}

Dependence dependence_rule(const Pairs& p, const DependenceStep& step) {
  const Facts& x = step.operands[0];
  if (!p.to_complex) return step.algebra.spread(x.dependence, joined(x.type.shape, {1}), step.shape);
  return step.algebra.mixed(x.dependence, x.type.shape, {static_cast<int>(step.shape.size())}, joined(step.shape, {1}));
}

Dependence dependence_rule(const Cross& p, const DependenceStep& step) {
  const Dependence both = element_by_element(step);
  const Tensor numbers = step.algebra.numbers(step.shape);
  return step.algebra.united(DependenceAlgebra::picked(both, roll(numbers, 1, p.dim)),
                             DependenceAlgebra::picked(both, roll(numbers, 2, p.dim)));
}

Dependence dependence_rule(const Assemble& p, const DependenceStep& step) {
  std::vector<DependenceAlgebra::Flow> flows;
  flows.reserve(p.ranges.size());
  for (size_t i = 0; i < p.ranges.size(); ++i)
    flows.push_back(
        {step.operands[i].dependence, apply_primitive(Narrow{p.dim, p.ranges[i]}, step.algebra.numbers(step.shape))});
  return step.algebra.collected(flows, numel_of(step.shape));
}

Dependence dependence_rule(const Gather& p, const DependenceStep& step) {
  const Facts& x = step.operands[0];
  const Tensor places = places_read(step, p, x.type.shape, step.operands[1]);
  return places.defined() ? DependenceAlgebra::picked(x.dependence, places) : mixed_along(p.dim, step);
}

Dependence dependence_rule(const ScatterAdd& p, const DependenceStep& step) {
  return scattered(step, {p.dim, p.rules}, step.operands[0], step.operands[1]);
}

Dependence dependence_rule(const Put& p, const DependenceStep& step) {
  DependenceAlgebra& algebra = step.algebra;
  const Facts& base = step.operands[0];
  const Facts& source = step.operands[1];
  const Facts& index = step.operands[2];
  if (p.adds || !places_read(step, {p.dim}, step.shape, index).defined())
    return algebra.united(algebra.spread(base.dependence, base.type.shape, step.shape),
                          scattered(step, {p.dim}, source, index));
  const Tensor written =
      apply_primitive(p, full(base.type.shape, -1, kInt64), algebra.numbers(source.type.shape), index.value);
  return algebra.united(algebra.spread(base.dependence, base.type.shape, step.shape, written < 0),
                        DependenceAlgebra::picked(source.dependence, written));
}

Dependence dependence_rule(const Recurrence& p, const DependenceStep& step) {
  std::vector<IndexSet> sets = *element_by_element(step);
  const int64_t length = step.shape[p.dim];
  const Tensor support = support_of(step.operands[0]);
  const std::vector<uint8_t> carries =
      support.defined() ? support.to(kUInt8).to_vector<uint8_t>() : std::vector<uint8_t>(sets.size(), 1);
  const std::vector<int64_t> lines = movedim(step.algebra.numbers(step.shape), p.dim, -1).to_vector<int64_t>();
  for (int64_t line = 0; line < std::ssize(lines); line += length) {
    const auto at = [&](int64_t i) { return lines[line + (p.reverse ? length - 1 - i : i)]; };
    // Each new extreme makes all later sets larger. That refuses a long running sum before it fills the memory.
    int64_t least_size = 0;
    int64_t least_work = 0;
    std::pair<int32_t, int32_t> extremes;
    for (int64_t i = 0; i < length; ++i) {
      const std::span<const int32_t> own = sets[at(i)].items();
      if (carries[at(i)] == 0) least_size = 0;
      if (own.empty()) continue;
      if (least_size == 0) extremes = {INT32_MAX, -1};
      if (own.front() < extremes.first || own.back() > extremes.second) least_work += least_size++;
      extremes = {std::min(extremes.first, own.front()), std::max(extremes.second, own.back())};
    }
    step.algebra.uniter().foresee(least_work);
    for (int64_t i = 1; i < length; ++i) {
      if (carries[at(i)] == 0) continue;
      step.algebra.uniter().add(sets[at(i - 1)]);
      step.algebra.uniter().add(sets[at(i)]);
      sets[at(i)] = step.algebra.uniter().take();
    }
  }
  return shared(std::move(sets));
}

bool has_zeros_of_first_operand(Primitive primitive) {
  if (const auto* unary = primitive.get_if<Unary>())
    return unary->function == Unary::kNeg || unary->function == Unary::kSquare;
  if (const auto* binary = primitive.get_if<Binary>()) return binary->function == Binary::kDiv;
  return primitive.is_one_of<Cast, Detach>();
}

/// Whether the result is a sum of products of its floating operands' elements, with no negative coefficient.
bool keeps_zeros(Primitive primitive, std::span<const Facts> operands) {
  if (const Binary* binary = primitive.get_if<Binary>()) return is_product(*binary) || binary->function == Binary::kAdd;
  const auto is_settled = [](const Facts& x) { return is_floating_point(x.type.dtype) || x.value.defined(); };
  return primitive.is_one_of<Reshape, Permute, Expand, Narrow, Assemble, Sum, Contract, ProductSum>() ||
         (primitive.is_one_of<Gather, ScatterAdd, Put, Where>() && std::ranges::all_of(operands, is_settled));
}

}  // namespace

Dependence dependence_of(Primitive primitive, const DependenceStep& step) {
  if (numel_of(step.shape) == 0 ||
      std::ranges::all_of(step.operands, [](const Facts& x) { return x.dependence == nullptr; }))
    return nullptr;
  return primitive.visit([&](const auto& p) { return dependence_rule(p, step); });
}

Tensor support_of(Primitive primitive, const DependenceStep& step) {
  const auto is_floating = [](const Facts& x) { return is_floating_point(x.type.dtype); };
  if (std::ranges::none_of(step.operands, is_floating)) return {};
  const Binary subtraction_as_sum{Binary::kAdd};
  const Binary* binary = primitive.get_if<Binary>();
  if (binary != nullptr && binary->function == Binary::kSub) primitive = subtraction_as_sum;
  if (has_zeros_of_first_operand(primitive)) {
    const Tensor support = support_of(step.operands[0]);
    return support.defined() ? expand(support, step.shape) : support;
  }
  if (!keeps_zeros(primitive, step.operands)) return {};
  // On ones and zeros, the primitive counts the terms of each element that can be other than zero.
  bool has_zeros = primitive.is_one_of<Assemble, ScatterAdd>();
  Tensors counts;
  for (const Facts& x : step.operands) {
    if (!is_floating(x)) {
      counts.push_back(x.value);
      continue;
    }
    const Tensor support = support_of(x);
    has_zeros = has_zeros || support.defined();
    counts.push_back(support.defined() ? support.to(kFloat32) : everywhere(1, x.type.shape, kFloat32));
  }
  if (!has_zeros) return {};
  return try_call([&] { return ne(apply_to_all(primitive, counts)[0], 0); }).value_or(Tensor());
}

}  // namespace lamina::internal
