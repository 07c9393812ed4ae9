#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/compiler/codegen/spelled_out.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <string>
#include <utility>

namespace lamina::internal::codegen {
namespace {

/// Cofactors are sums over all permutations.
constexpr int64_t kLargestForCofactors = 3;

Tensor apply_binary(Binary::Function function, const Tensor& a, const Tensor& b) {
  return apply_primitive(Binary{function}, a, b);
}
Tensor sum_along(const Tensor& x, int dim) { return apply_primitive(Sum{{dim}, /*keepdim=*/true}, x); }
Tensor mean_along(const Tensor& x, int dim) { return sum_along(x, dim) / x.size(dim); }
Tensor largest_along(const Tensor& x, const Dims& dims) {
  return apply_primitive(Extremum{Binary::kMaximum, dims, /*keepdim=*/true}, x);
}

/// 0, 1, 2 and so on along `dim`, as a constant of that rank.
Tensor positions(int64_t size, int dim, int rank) {
  Shape shape;
  shape.resize(rank, 1);
  shape[dim] = size;
  return dense(run_kernel(Iota{size}, {})[0]).view(shape, row_major_strides(shape));
}

Tensor positions_in(const Tensor& x, int dim) { return positions(x.size(dim), dim, x.dim()); }

void require(const Tensor& condition, std::string message) {
  apply_to_all(Require{std::move(message), {condition.dim()}}, {condition});
}

/// `a < b` with NaN after every number.
Tensor sorts_before(const Tensor& a, const Tensor& b) { return logical_or(a < b, logical_and(ne(b, b), eq(a, a))); }

/// Indices in the range from 0, once they have been checked.
struct Indices {
  Indices(const Tensor& index, int64_t size, const IndexRules& rules) : values(index) {
    if (rules.skipped.enabled) {
      is_skipped = eq(index, rules.skipped.value);
      values = where(is_skipped, 0, values);
    }
    if (!rules.are_valid)
      require(logical_and(values >= (rules.negative ? -size : 0), values < size),
              absl::StrCat("an index is out of range for a dim of size ", size, "."));
    if (rules.negative) values = where(values < 0, values + size, values);
  }

  Tensor zeroed_where_skipped(const Tensor& x) const {
    return is_skipped.defined() ? where(is_skipped, everywhere(0, {}, x.dtype()), x) : x;
  }

  Tensor values;
  Tensor is_skipped;
};

/// The parts of a softmax. The weight of one largest element, which is 1, would drown the others, so it is kept apart.
struct SoftmaxParts {
  SoftmaxParts(const Tensor& x, int dim)
      : largest(largest_along(x, {dim})), shifted(x - largest), weights(exp(shifted)) {
    const Tensor is_largest = eq(shifted, 0);
    others = sum_along(where(is_largest, 0, weights), dim) + (sum_along(is_largest.to(x.dtype()), dim) - 1);
  }

  Tensor shares() const { return weights * reciprocal(1 + others); }

  Tensor largest;
  Tensor shifted;
  Tensor weights;
  Tensor others;
};

/// A power of two that brings float64 numbers of this size to where their squares keep their digits, and its
/// reciprocal.
std::pair<Tensor, Tensor> scale_for_squares(const Tensor& size, bool may_raise = true) {
  constexpr double kFar = 0x1p400;
  constexpr double kLeap = 0x1p600;
  const auto chosen = [&](double if_huge, double if_tiny) {
    return where(size > kFar, if_huge, where(size < (may_raise ? 1 / kFar : 0), if_tiny, everywhere(1, {}, kFloat64)));
  };
  return {chosen(1 / kLeap, kLeap), chosen(kLeap, 1 / kLeap)};
}

template <class P>
Tensors spell_out(const P& p, const Tensors& x) {
  return apply_to_all(p, x);
}

Tensors spell_out(const Detach& /*p*/, const Tensors& x) { return {x[0]}; }
Tensors spell_out(const Nondifferentiable& /*p*/, const Tensors& x) { return {x[0]}; }
Tensors spell_out(const PseudoInverse& /*p*/, const Tensors& x) { return {x[1]}; }
Tensors spell_out(const Iota& p, const Tensors& /*x*/) { return {positions(p.size, 0, 1)}; }

// Generated code does not name examples. If it fails, the kernels run to find the words.
Tensors spell_out(const Require& p, const Tensors& x) { return require(x[0], p.message), Tensors(); }
Tensors spell_out(const RequireIndices& p, const Tensors& x) {
  return Indices(x[0].to(kInt64), p.size, p.rules), Tensors();
}

Tensors spell_out(const Binary& p, const Tensors& x) {
  if (Binary::kRows[p.function].domain == Domain::kDivision && !is_floating_point(x[1].dtype()))
    require(ne(x[1], 0), "integer division by zero.");
  return apply_to_all(p, x);
}

Tensors spell_out(const Contract& p, const Tensors& x) {
  return apply_to_all(Contract{p.lhs, p.rhs, p.result},
                      {x[0], p.ignores_non_finite ? where(abs(x[1]) < INFINITY, x[1], 0) : x[1]});
}

Tensors spell_out(const Gather& p, const Tensors& x) {
  const Indices indices(x[1], x[0].size(p.dim), p.rules);
  return {indices.zeroed_where_skipped(apply_primitive(Gather{p.dim, {.are_valid = true}}, x[0], indices.values))};
}

Tensors spell_out(const ScatterAdd& p, const Tensors& x) {
  const Indices indices(x[1], p.shape[p.dim], p.rules);
  return apply_to_all(ScatterAdd{p.dim, p.shape, {.are_valid = true}},
                      {indices.zeroed_where_skipped(x[0]), indices.values});
}

Tensors spell_out(const Put& p, const Tensors& x) {
  return apply_to_all(p, {x[0], x[1], Indices(x[2], x[0].size(p.dim), {}).values});
}
Tensors spell_out(const ScatterExtremum& p, const Tensors& x) {
  return apply_to_all(p, {x[0], x[1], Indices(x[2], x[0].size(p.dim), {}).values});
}

Tensors spell_out(const ArgExtremum& p, const Tensors& x) {
  const Tensor best =
      apply_primitive(Extremum{p.largest ? Binary::kMaximum : Binary::kMinimum, {p.dim}, /*keepdim=*/true}, x[0]);
  const Tensor candidates = where(logical_or(eq(x[0], best), ne(x[0], x[0])), positions_in(x[0], p.dim), INT64_MAX);
  return apply_to_all(Extremum{Binary::kMinimum, {p.dim}, /*keepdim=*/true}, {candidates});
}

Tensors spell_out(const Argsort& p, const Tensors& x) {
  const Tensor own = unsqueeze(x[0], p.dim + 1);
  const Tensor other = unsqueeze(x[0], p.dim);
  const Tensor own_place = positions_in(own, p.dim);
  const Tensor other_place = positions_in(other, p.dim + 1);
  const auto precedes = [&](const Tensor& a, const Tensor& b) {
    return p.descending ? sorts_before(b, a) : sorts_before(a, b);
  };
  const Tensor is_earlier =
      logical_or(precedes(other, own), logical_and(logical_not(precedes(own, other)), other_place < own_place));
  const Tensor rank = sum_along(is_earlier.to(kInt64), p.dim + 1);
  return {reshape(sum_along(where(eq(rank, other_place), own_place, 0), p.dim), x[0].shape())};
}

Tensors spell_out(const SearchSorted& p, const Tensors& x) {
  const Shape shape = result_types(p, x)[0].shape;
  const int last = rank_of(shape) - 1;
  const int64_t size = x[0].size(-1);
  const Tensor sorted = expand(x[0], with_size(shape, last, size));
  Tensor low = everywhere(0, shape, kInt64);
  Tensor high = everywhere(size, shape, kInt64);
  for (auto steps = std::bit_width(static_cast<uint64_t>(size)); steps > 0; --steps) {
    const Tensor middle = apply_binary(Binary::kTruncDivide, low + high, everywhere(2, {}, kInt64));
    const Tensor there = apply_primitive(Gather{last, {.are_valid = true}}, sorted, where(middle < size, middle, 0));
    const Tensor is_below =
        logical_and(low < high, p.right ? logical_not(sorts_before(x[1], there)) : sorts_before(there, x[1]));
    low = where(is_below, middle + 1, low);
    high = where(is_below, high, middle);
  }
  return {low};
}

Tensors spell_out(const Norm& p, const Tensors& x) {
  const auto length_of = [&](const Tensor& y) { return sqrt(apply_primitive(Sum{p.dims, /*keepdim=*/true}, y * y)); };
  const Shape shape = result_types(p, x)[0].shape;
  if (x[0].dtype() == kFloat32) return {reshape(length_of(x[0].to(kFloat64)).to(kFloat32), shape)};
  const auto [scale, inverse] = scale_for_squares(largest_along(abs(x[0]), p.dims));
  return {reshape(length_of(x[0] * scale) * inverse, shape)};
}

Tensors spell_out(const Softmax& p, const Tensors& x) {
  const SoftmaxParts parts(x[0], p.dim);
  return {p.log ? parts.shifted - log1p(parts.others) : parts.shares()};
}

Tensors spell_out(const LogSumExp& p, const Tensors& x) {
  const SoftmaxParts parts(x[0], p.dim);
  return {where(eq(abs(parts.largest), INFINITY), parts.largest, parts.largest + log1p(parts.others))};
}

Tensors spell_out(const CrossEntropy& p, const Tensors& x) {
  const Indices labels(unsqueeze(x[1], p.dim), x[0].size(p.dim), {.skipped = {true, p.ignore_index}});
  const SoftmaxParts parts(x[0], p.dim);
  const Tensor is_label = eq(positions_in(x[0], p.dim), labels.values);
  const Tensor margin = sum_along(where(is_label, parts.shifted, 0), p.dim);
  const Tensor shares = parts.shares();
  const Tensor slopes = where(is_label, where(eq(margin, 0), -parts.others / (1 + parts.others), shares - 1), shares);
  const Tensor losses = where(labels.is_skipped, p.ignored_loss, log1p(parts.others) - margin);
  return {reshape(losses, without_dim(x[0].shape(), p.dim)), labels.zeroed_where_skipped(slopes)};
}

// It works in float64, from the first element, since a small spread would be lost beside a large mean.
Tensors spell_out(const Standardize& p, const Tensors& x) {
  const Tensor wide = x[0].to(kFloat64);
  const Tensor origin = narrow(wide, p.dim, 0, 1);
  Tensor offsets = wide - origin;
  Tensor scale = everywhere(1, {}, kFloat64);
  if (x[0].dtype() == kFloat64) {
    scale = scale_for_squares(largest_along(abs(offsets), {p.dim}), /*may_raise=*/p.eps < 0x1p-700).first;
    offsets = where(scale < 1, wide * scale - origin * scale, offsets * scale);
  }
  const Tensor centred = offsets - mean_along(offsets, p.dim);
  const Tensor factor = rsqrt(mean_along(centred * centred, p.dim) + p.eps * scale * scale);
  return {(centred * factor).to(x[0].dtype()), (factor * scale).to(x[0].dtype())};
}

Tensors spell_out(const RowSlope& p, const Tensors& x) {
  const Tensor& t = x[0];
  const Tensor& y = x[1];
  if (!p.softmax) return {t - mean_along(t, p.dim) - y * mean_along(t * y, p.dim)};
  const Tensor average = sum_along(t * y, p.dim);
  const Tensor centred = t - average;
  return {(centred - where(abs(average) < INFINITY, sum_along(centred * y, p.dim), 0)) * y};
}

Tensors spell_out(const Random& p, const Tensors& x) {
  const Tensor keys = unsqueeze(x[0], x[0].dim());
  const Tensor counters = positions(numel_of(p.shape), keys.dim() - 1, keys.dim());
  const auto bits_at = [&](const Tensor& counter) { return apply_binary(Binary::kFoldKey, keys, -1 - counter); };
  const auto uniform_at = [&](const Tensor& counter, DType dtype) {
    const int digits = dtype == kFloat32 ? std::numeric_limits<float>::digits : std::numeric_limits<double>::digits;
    const auto power_of_two = [](int exponent) { return everywhere(int64_t{1} << exponent, {}, kInt64); };
    const Tensor high_bits = apply_binary(Binary::kFloorDivide, bits_at(counter), power_of_two(64 - digits));
    return apply_binary(Binary::kRemainder, high_bits, power_of_two(digits)).to(dtype) * std::ldexp(1.0, -digits);
  };
  Tensor values;
  if (p.distribution == Random::kNormal) {
    const Tensor radius = sqrt(-2 * log(1 - uniform_at(2 * counters, kFloat64)));
    values = (radius * cos(2 * std::numbers::pi * uniform_at(2 * counters + 1, kFloat64))).to(p.dtype);
  } else {
    values = p.distribution == Random::kBits ? bits_at(counters) : uniform_at(counters, p.dtype);
  }
  return {reshape(values, joined(x[0].shape(), p.shape))};
}

/// Laplace's expansion of a minor along its first row, with each of the `directions` in the place of one row of `a`.
Tensor minor_of(const Tensor& a, const Tensors& directions, const Dims& rows, const Dims& columns) {
  if (directions.size() > rows.size()) return everywhere(0, {}, a.dtype());
  Tensor total = everywhere(rows.empty() ? 1 : 0, {}, a.dtype());
  for (size_t j = 0; j < columns.size(); ++j) {
    Dims others = columns;
    others.erase(others.begin() + j);
    for (size_t source = directions.size() == rows.size() ? 1 : 0; source <= directions.size(); ++source) {
      Tensors rest = directions;
      if (source > 0) rest.erase(rest.begin() + static_cast<ptrdiff_t>(source) - 1);
      const Tensor element =
          narrow(narrow(source == 0 ? a : directions[source - 1], -2, rows[0], 1), -1, columns[j], 1);
      const Tensor term = element * minor_of(a, rest, sublist(rows, 1), others);
      total = j % 2 == 0 ? total + term : total - term;
    }
  }
  return total;
}

Tensors spell_out(const Cofactors& p, const Tensors& x) {
  const auto size = static_cast<int>(x[0].size(-1));
  const Shape shape = result_types(p, x)[0].shape;
  const Shape one = with_size(with_size(shape, rank_of(shape) - 1, 1), rank_of(shape) - 2, 1);
  const auto all_but = [&](int index) { return concatenated(dim_range(0, index), dim_range(index + 1, size)); };
  Tensors rows;
  for (int i = 0; i < size; ++i) {
    Tensors row;
    for (int j = 0; j < size; ++j) {
      const Tensor minor = minor_of(x[0], sublist(x, Cofactors::kFirstDirection), all_but(i), all_but(j));
      row.push_back(expand((i + j) % 2 == 0 ? minor : -minor, one));
    }
    rows.push_back(cat(row, -1));
  }
  return {cat(rows, -2)};
}

}  // namespace

bool can_be_spelled_out(const Graph& graph, const Node& node) {
  const Primitive& p = node.primitive;
  if (p.is_one_of<Argsort>()) return rank_of(graph.shape(node.operands[0])) < kMaxRank;
  if (p.is_one_of<Lu>()) return graph.shape(node.operands[0]).back() == graph.shape(node.operands[0]).end()[-2];
  // The cofactors that are spelled out no longer need their `Diagonalize`.
  if (p.is_one_of<Cofactors, Diagonalize>()) return graph.shape(node.operands[0]).back() <= kLargestForCofactors;
  return !p.is_one_of<Convolution, MaxPool, SumPool, Eigh, Eig, Svd, MatrixExp, Pairs, Fourier, IncompleteGamma,
                      RunningArgExtremum, Print, MoveExamples, Composite, CustomRule, RunStep>();
}

Tensors spelled_out(Primitive primitive, Tensors operands) {
  return primitive.visit([&](const auto& p) { return spell_out(p, operands); });
}

}  // namespace lamina::internal::codegen
