#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/axes.h>
#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/formulas.h>

#include <algorithm>
#include <span>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// Pairwise, which is accurate, and lets the processor overlap the steps.
Symbol combined(Binary::Function function, std::span<const Symbol> terms) {
  if (terms.size() == 1) return terms[0];
  const size_t half = (terms.size() + 1) / 2;
  const Symbol first = combined(function, terms.first(half));
  return binary(function, first, combined(function, terms.subspan(half)));
}

class Arithmetic {
 public:
  explicit Arithmetic(const Operation& op) : op_(op), at_(op.at), first_(op.operands[0]), shape_(op.type().shape) {}

  template <class P>
  Array operator()(const P& p) const {
    fail(Cause::kFailedPrecondition, describe(p), " is not part of a graph's basic form.");
  }

  Array operator()(const Permute& p) const { return permuted(first_, p.dims); }
  Array operator()(const Expand& p) const { return expanded(first_, p.shape); }

  Array operator()(const Narrow& p) const {
    Array part = slice(first_, p.dim, at_.code().integer(p.range.start), p.range.length);
    if (p.range.length > 1) part.strides[p.dim] *= p.range.step;
    return part;
  }

  Array operator()(const Reshape& p) const {
    if (std::optional<Array> view = viewed_as(first_, p.shape)) return std::move(*view);
    const Array packed = writable(at_, {first_.shape, first_.dtype}, at_.unrolls(first_.numel()));
    copy(at_, packed, first_);
    seal(at_, packed);
    return viewed_as(packed, p.shape).value();
  }

  Array operator()(const Unary& p) const {
    return each([&](const Symbols& x) { return unary(p.function, x[0]); });
  }
  Array operator()(const Binary& p) const {
    return each([&](const Symbols& x) { return binary(p.function, x[0], x[1]); });
  }
  Array operator()(const Where& /*p*/) const {
    return each([](const Symbols& x) { return where(x[0], x[1], x[2]); });
  }
  Array operator()(const ProductSum& /*p*/) const {
    return each([](const Symbols& x) { return multiply_add(x[0], x[1], x[2] * x[3]); });
  }
  Array operator()(const Cast& p) const {
    return each([&](const Symbols& x) { return cast(x[0], p.dtype); });
  }

  Array operator()(const Sum& p) const { return reduce(Binary::kAdd, p.dims); }
  Array operator()(const Extremum& p) const { return reduce(p.function, p.dims); }

  Array operator()(const Cross& p) const {
    const Symbols a = read_all(at_, expanded(first_, shape_));
    const Symbols b = read_all(at_, expanded(op_.operands[1], shape_));
    const int64_t stride = row_major_strides(shape_)[p.dim];
    return tabulate([&](int64_t i) {
      const auto ahead = [&](int places) { return i + ((i / stride + places) % 3 - i / stride % 3) * stride; };
      return multiply_add(a[ahead(1)], b[ahead(2)], -(a[ahead(2)] * b[ahead(1)]));
    });
  }

  Array operator()(const Contract& p) const {
    Dims labels = p.result;
    Shape sizes = shape_;
    for (size_t dim = 0; dim < p.lhs.size(); ++dim) {
      if (contains(labels, p.lhs[dim])) continue;
      labels.push_back(p.lhs[dim]);
      sizes.push_back(first_.shape[dim]);
    }
    const auto spread = [&](Array x, const Dims& own) {
      Strides strides = zero_strides(sizes);
      for (size_t dim = 0; dim < own.size(); ++dim) strides[position_of(labels, own[dim])] = x.strides[dim];
      x.shape = sizes;
      x.strides = std::move(strides);
      return read_all(at_, x);
    };
    const Symbols a = spread(first_, p.lhs);
    const Symbols b = spread(op_.operands[1], p.rhs);
    const int64_t terms = numel_of(sizes) / numel_of(shape_);
    // Each product waits for the one before it in its chain, so a few results need a few chains each.
    constexpr int64_t kChainsAtOnce = 4;
    const int64_t chains = std::clamp<int64_t>(std::min(kChainsAtOnce / numel_of(shape_), terms / 4), 1, terms);
    return tabulate([&](int64_t result) {
      // As in the kernel, a total of zero is never negative.
      Symbols totals(chains, a[0].like(0));
      for (int64_t i = 0; i < terms; ++i)
        totals[i % chains] = multiply_add(a[result * terms + i], b[result * terms + i], totals[i % chains]);
      return combined(Binary::kAdd, totals);
    });
  }

 private:
  Array tabulate(absl::FunctionRef<Symbol(int64_t)> element) const {
    Symbols symbols(numel_of(shape_));
    for (int64_t i = 0; i < std::ssize(symbols); ++i) symbols[i] = element(i);
    return array_of(op_.type(), std::move(symbols));
  }

  Array each(absl::FunctionRef<Symbol(const Symbols&)> function) const {
    std::vector<Symbols> columns;
    for (const Array& operand : op_.operands) columns.push_back(read_all(at_, expanded(operand, shape_)));
    Symbols row(columns.size());
    return tabulate([&](int64_t i) {
      for (size_t operand = 0; operand < row.size(); ++operand) row[operand] = columns[operand][i];
      return function(row);
    });
  }

  Array reduce(Binary::Function function, const Dims& dims) const {
    Dims reduced_last = dim_range(0, rank_of(first_.shape));
    std::ranges::sort(reduced_last, {}, [&](int dim) { return std::pair(contains(dims, dim), dim); });
    const Symbols terms = read_all(at_, permuted(first_, reduced_last));
    const int64_t count = std::ssize(terms) / numel_of(shape_);
    return tabulate([&](int64_t i) { return combined(function, std::span(terms).subspan(i * count, count)); });
  }

  const Operation& op_;
  const Context& at_;
  const Array& first_;
  const Shape& shape_;
};

}  // namespace

Array emit_arithmetic(Operation& op) { return op.node.primitive.visit(Arithmetic(op)); }

}  // namespace lamina::internal::codegen
