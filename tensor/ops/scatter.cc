#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/positions.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/scatter.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/sorting.h>
#include <lamina/tensor/ops/widening.h>

namespace lamina {

using namespace internal;

namespace {

/// Values for a tensor of `dtype`. Dropping their fractions is never meant.
Tensor values_for(DType dtype, Operand values) {
  if (!values.scalar() && is_inexact(values.tensor().dtype()) && !is_inexact(dtype)) {
    fail("cannot write ", values.tensor().dtype(), " values to a tensor of ", dtype,
         ". Convert one of them with to().");
  }
  return std::move(values).to(dtype);
}

/// A tensor and the indices that point into it along `dim`. They agree in the other dims.
struct Target {
  Tensor x;
  int dim;
  Tensor index;
  Tensor* given_up = nullptr;  ///< The caller's handle of `x`, if it can be cleared.

  Tensor total_of(const Tensor& source) const { return apply_primitive(ScatterAdd{dim, x.shape()}, source, index); }
  Tensor counts() const { return total_of(everywhere(1, index.shape(), kInt64)); }
  Tensor positions() const { return along_dim(arange(index.size(dim), kInt64), dim, x.dim()); }
  Tensor read(const Tensor& table) const { return apply_primitive(Gather{dim}, table, index); }

  /// The caller keeps its handle until nothing can be refused any more.
  Tensor put(const Put& p, const Tensor& source) && {
    if (given_up != nullptr) {
      read(everywhere(false, x.shape(), kBool));  // Refuses an index that is out of range.
      *given_up = Tensor();
    }
    return apply_primitive(p, std::move(x), source, index);
  }

  Tensor overwrite(const Tensor& source) && { return std::move(*this).put({.dim = dim}, source); }

  Tensor add(const Tensor& source) && {
    if (index.size(dim) > kMostPlainTerms) return x + total_of(source);
    return std::move(*this).put({.dim = dim, .adds = true}, source);
  }

  Tensor mean(const Tensor& source, bool include_self) const {
    const Tensor sent = counts();
    const Tensor kept = include_self ? x : where(sent > 0, 0, x);
    const Tensor divisor = (include_self ? sent + 1 : maximum(sent, 1)).to(x.dtype());
    return is_inexact(x.dtype()) ? (kept + total_of(source)) / divisor : floor_divide(kept + total_of(source), divisor);
  }

  /// Sorting brings each position's factors together, and a recurrence multiplies them with no division by a zero.
  Tensor product(const Tensor& source, bool include_self) const {
    const auto [sorted, order] = sort(index, dim);
    const Tensor factors = gather(source, dim, order);
    const Tensor follows = logical_and(eq(sorted, roll(sorted, 1, dim)), positions() > 0);
    const Tensor products =
        apply_primitive(Recurrence{dim}, where(follows, factors, false), where(follows, false, factors));
    return include_self ? x * Target{ones_like(x), dim, sorted}.overwrite(products)
                        : Target{x, dim, sorted}.overwrite(products);
  }

  Tensor extremum(const Tensor& source, bool largest, bool include_self) const {
    const Tensor start = include_self ? detach(x) : Target{detach(x), dim, index}.overwrite(detach(source));
    Tensor best = apply_primitive(ScatterExtremum{dim, largest}, start, detach(source), index);
    if (!is_floating_point(x.dtype())) return best;
    // The primitive has no derivative, so the winners add theirs, in equal shares, through terms whose value is 0.
    const Tensor source_wins = eq(source, read(best));
    const Tensor self_wins = include_self ? eq(x, best) : eq(counts(), 0);
    const auto zero_with_slope = [](const Tensor& wins, const Tensor& v) {
      return where(wins * isfinite(v), v - detach(v), 0);
    };
    const Tensor slopes = zero_with_slope(self_wins, x) + total_of(zero_with_slope(source_wins, source));
    return best + slopes / maximum(self_wins + total_of(source_wins.to(x.dtype())), 1);
  }
};

/// Applies `write` to the corner of `x` that `index` covers, as PyTorch lets the index be the smaller.
template <class Write>
Tensor write_corner(Tensor x, int dim, const Tensor& index, const Write& write) {
  for (int other = 0; other < x.dim(); ++other) {
    if (other == dim || index.size(other) == x.size(other)) continue;
    const std::vector<Tensor> parts = split(x, {index.size(other), x.size(other) - index.size(other)}, other);
    return cat({write_corner(parts[0], dim, index, write), parts[1]}, other);
  }
  return write(std::move(x));
}

/// Checks the operands of the `scatter` family, and calls `write(target, source)`.
template <class Write>
Tensor scatter_with(Tensor x, int dim, const Tensor& index, Operand source, const Write& write) {
  dim = resolve_dim(dim, x.dim());
  const Tensor indices = at_least_1d(as_indices(index));
  const bool is_number = source.scalar().has_value();
  Tensor values = values_for(x.dtype(), std::move(source));
  values = is_number ? expand(values, indices.shape()) : covered_part(at_least_1d(values), -1, indices);
  const Shape shape = x.shape();
  x = at_least_1d(x);
  covered_part(x, dim, indices);  // Refuses an index that is too large.
  const auto on_corner = [&](Tensor corner) { return write(Target{std::move(corner), dim, indices}, values); };
  return reshape(write_corner(std::move(x), dim, indices, on_corner), shape);
}

}  // namespace

Tensor scatter(const Tensor& x, Dim dim, const Tensor& index, Operand source) {
  return scatter(Tensor(x), dim, index, std::move(source));
}

Tensor scatter(Tensor&& x, Dim dim, const Tensor& index, Operand source) {
  const Call call("scatter");
  return scatter_with(x, dim, index, std::move(source), [&](Target to, const Tensor& values) {
    to.given_up = &x;
    return std::move(to).overwrite(values);
  });
}

Tensor scatter_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source) {
  return scatter_add(Tensor(x), dim, index, source);
}

Tensor scatter_add(Tensor&& x, Dim dim, const Tensor& index, const Tensor& source) {
  const Call call("scatter_add");
  if (is_half(x.dtype())) return scatter_add(widened(x), dim, index, source).to(x.dtype());
  return scatter_with(x, dim, index, source, [&](Target to, const Tensor& values) {
    to.given_up = &x;
    return std::move(to).add(values);
  });
}

Tensor scatter_reduce(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source, ScatterReduction reduce,
                      bool include_self) {
  const Call call("scatter_reduce");
  if (is_half(x.dtype())) return scatter_reduce(widened(x), dim, index, source, reduce, include_self).to(x.dtype());
  return scatter_with(x, dim, index, source, [&](const Target& to, const Tensor& values) {
    if (reduce == kSum) return (include_self ? to.x : where(to.counts() > 0, false, to.x)) + to.total_of(values);
    if (reduce == kMean) return to.mean(values, include_self);
    return reduce == kProd ? to.product(values, include_self) : to.extremum(values, reduce == kAmax, include_self);
  });
}

Tensor index_add(const Tensor& x, Dim dim, const Tensor& index, const Tensor& source, Scalar alpha) {
  return index_add(Tensor(x), dim, index, source, alpha);
}

Tensor index_add(Tensor&& x, Dim dim, const Tensor& index, const Tensor& source, Scalar alpha) {
  const Call call("index_add");
  if (is_half(x.dtype())) return index_add(widened(x), dim, index, source, alpha).to(x.dtype());
  dim = resolve_dim(dim, x.dim());
  const Shape shape = x.shape();
  const Tensor slices = at_least_1d(values_for(x.dtype(), source));
  Target target{at_least_1d(x), dim, along_dim(as_indices(index), dim, std::max(x.dim(), 1)), &x};
  if (index.dim() > 1 || slices.shape() != with_size(target.x.shape(), dim, index.numel())) {
    fail("an index of shape ", index.shape(), " and a source of shape ", source.shape(), " do not fit dim ", dim,
         " of shape ", shape, ".");
  }
  return reshape(std::move(target).add(add(zeros({}, slices.dtype()), slices, alpha)), shape);
}

Tensor index_put(const Tensor& x, const Index& index, Operand values, bool accumulate) {
  return index_put(Tensor(x), index, std::move(values), accumulate);
}

Tensor index_put(Tensor&& x, const Index& index, Operand values, bool accumulate) {
  const Call call("index_put");
  if (accumulate && is_half(x.dtype()))
    return index_put(widened(x), index, std::move(values), accumulate).to(x.dtype());
  const Shape shape = x.shape();
  const auto [positions, most_repeats] = positions_at(shape, index);
  Tensor written = values_for(x.dtype(), std::move(values));
  while (written.dim() > positions.dim() && written.size(0) == 1) written = squeeze(written, 0);
  written = flatten(expand(written, positions.shape()));
  Target target{flatten(x), 0, flatten(positions)};
  if (accumulate && most_repeats > kMostPlainTerms) return reshape(target.x + target.total_of(written), shape);
  x = Tensor();
  const Put put{.dim = 0, .adds = accumulate, .is_unique = most_repeats <= 1};
  return reshape(apply_primitive(put, std::move(target.x), written, target.index), shape);
}

Tensor one_hot(const Tensor& indices, int64_t classes) {
  const Call call("one_hot");
  const Tensor positions = unsqueeze(as_indices(indices), -1);
  if (classes == -1) classes = std::clamp<int64_t>(amax(positions).item<int64_t>(), 0, INT64_MAX - 1) + 1;
  const Shape shape = with_dim(indices.shape(), indices.dim(), classes);
  return Target{everywhere(0, shape, kInt64), indices.dim(), positions}.counts();
}

}  // namespace lamina
