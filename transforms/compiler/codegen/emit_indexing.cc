#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/formulas.h>
#include <lamina/transforms/compiler/codegen/work.h>

#include <algorithm>
#include <cfloat>
#include <utility>

namespace lamina::internal::codegen {
namespace {

/// Along a dim up to this long, choosing among symbols is quicker than a trip through memory.
constexpr int64_t kLongestChoice = 8;

/// Indices have been checked, but a load can move before its check.
Symbol within_bounds(Symbol index, int64_t size) {
  return smaller(larger(index, index.like(0)), index.code->integer(size - 1));
}

bool is_known(const Array& x) {
  const Symbols& symbols = x.elements->symbols;
  return !x.is_in_memory() && std::ranges::all_of(symbols, [](Symbol symbol) { return symbol.known().has_value(); });
}

Array zero_of(const Context& at, DType dtype) { return array_of({{}, dtype}, {at.code().number(0, dtype)}); }

Array part_of(const Context& at, const Array& x, int dim, const Range& range) {
  Array part = slice(x, dim, at.code().integer(range.start), range.length);
  if (range.length > 1) part.strides[dim] *= range.step;
  return part;
}

/// Sends each of some items to the element of a table that its index names.
class Scatter {
 public:
  Scatter(const Operation& op, int dim, const Array& items, const Array& indices)
      : at_(op.at),
        type_(op.type()),
        dim_(dim),
        is_unrolled_(at_.unrolls(items.numel())),
        items_(is_unrolled_ ? items : in_memory(at_, items)),
        indices_(is_unrolled_ ? indices : in_memory(at_, indices)),
        is_in_symbols_(is_unrolled_ && at_.unrolls(numel_of(type_.shape)) &&
                       (is_known(indices) || type_.shape[dim] <= kLongestChoice)) {}

  /// A table that starts as `base`: its very memory, if nothing else needs that.
  Array table_from(Array base) const {
    const bool is_own = base.elements.use_count() == 1 && base.elements->is_temporary && base.lanes == at_.lanes;
    bool repeats = base.shift.exists() && base.shift.lanes() > 1;
    for (size_t dim = 0; dim < base.shape.size(); ++dim)
      repeats = repeats || (base.shape[dim] > 1 && base.strides[dim] == 0);
    if (is_own && !repeats && !is_in_symbols_) {
      base.elements->contents = {};
      return base;
    }
    Array table = writable(at_, type_, is_in_symbols_);
    copy(at_, table, base);
    return table;
  }

  /// `update` takes an item, and the elements of the `tables` that it goes to, and changes those.
  void run(const Arrays& tables, absl::FunctionRef<void(Symbol, Symbols&)> update) const {
    for_each_index(at_, is_unrolled_, items_.shape, [&](Symbols index) {
      const Symbol item = read(at_, items_, index);
      const Symbol target = within_bounds(read(at_, indices_, index), type_.shape[dim_]);
      const auto send_to = [&](Symbol position) {
        index[dim_] = position;
        Symbols before;
        for (const Array& table : tables) before.push_back(read(at_, table, index));
        Symbols after = before;
        update(item, after);
        for (size_t i = 0; i < tables.size(); ++i)
          write(at_, tables[i], index,
                position.id == target.id ? after[i] : where(equal(target, position), after[i], before[i]));
      };
      if (!is_in_symbols_ || target.known()) return send_to(target);
      for (int64_t position = 0; position < type_.shape[dim_]; ++position) send_to(at_.code().integer(position));
    });
    seal(at_, tables[0]);
  }

 private:
  const Context& at_;
  const TensorType& type_;
  int dim_;
  bool is_unrolled_;
  Array items_;
  Array indices_;
  bool is_in_symbols_;
};

/// For operands (base, source, index).
Arrays scatter_into_base(Operation& op, int dim, absl::FunctionRef<Symbol(Symbol, Symbol)> combine) {
  const Scatter scatter(op, dim, op.operands[1], op.operands[2]);
  const Arrays table = {scatter.table_from(std::move(op.operands[0]))};
  scatter.run(table, [&](Symbol item, Symbols& elements) { elements[0] = combine(elements[0], item); });
  return table;
}

}  // namespace

Arrays emit(const Assemble& p, Operation& op) {
  const Context& at = op.at;
  const bool is_unrolled = at.unrolls(numel_of(op.type().shape));
  const Array whole = !is_unrolled && op.destinations[0] ? *op.destinations[0] : writable(at, op.type(), is_unrolled);
  const auto zero = [&](const Array& part) { copy(at, part, zero_of(at, whole.dtype)); };
  if (padding_of(op.node) != nullptr) {
    // The operand may be in its place already, so only the margins are cleared.
    const Range& inner = p.ranges[0];
    zero(part_of(at, whole, p.dim, {0, inner.start, 1}));
    copy(at, part_of(at, whole, p.dim, inner), op.operands[0]);
    zero(part_of(at, whole, p.dim, {inner.start + inner.length, p.size - inner.start - inner.length, 1}));
  } else {
    const bool has_gaps_or_overlaps = !is_concatenation(p);
    if (has_gaps_or_overlaps) zero(whole);
    for (size_t i = 0; i < p.ranges.size(); ++i)
      copy(at, part_of(at, whole, p.dim, p.ranges[i]), op.operands[i], /*adds=*/has_gaps_or_overlaps && i > 0);
  }
  seal(at, whole);
  return {whole};
}

Arrays emit(const Gather& p, Operation& op) {
  const Context& at = op.at;
  const int64_t size = op.operands[0].shape[p.dim];
  const bool chooses = !op.operands[0].is_in_memory() && (size <= kLongestChoice || is_known(op.operands[1]));
  const Array table = chooses ? op.operands[0] : in_memory(at, op.operands[0]);
  Symbols values;
  for_each_index(at, /*is_unrolled=*/true, op.type().shape, [&](Symbols index) {
    const Symbol wanted = within_bounds(read(at, op.operands[1], index), size);
    const auto element = [&](Symbol position) { return index[p.dim] = position, read(at, table, index); };
    if (!chooses || wanted.known()) return values.push_back(element(wanted));
    Symbol& value = values.emplace_back(element(at.code().integer(0)));
    for (int64_t i = 1; i < size; ++i)
      value = where(equal(wanted, at.code().integer(i)), element(at.code().integer(i)), value);
  });
  return {array_of(op.type(), std::move(values))};
}

Arrays emit(const ScatterAdd& p, Operation& op) {
  const Array& items = op.operands[0];
  const Scatter scatter(op, p.dim, items, op.operands[1]);
  Arrays tables = {scatter.table_from(zero_of(op.at, items.dtype))};
  const int64_t most_terms = items.numel() / (numel_of(p.shape) / p.shape[p.dim]);
  const bool compensates = is_floating_point(items.dtype) && most_terms > kMostPlainTerms;
  if (compensates) tables.push_back(scatter.table_from(zero_of(op.at, items.dtype)));
  scatter.run(tables, [&](Symbol item, Symbols& elements) {
    if (!compensates) return static_cast<void>(elements[0] = elements[0] + item);
    // Kahan's summation, as in the kernel.
    const Symbol term = item + elements[1];
    const Symbol total = elements[0] + term;
    const Symbol loss = term - (total - elements[0]);
    elements = {total, where(size_of(loss) < INFINITY, loss, loss.like(0))};
  });
  return {tables[0]};
}

Arrays emit(const ScatterExtremum& p, Operation& op) {
  return scatter_into_base(op, p.dim, p.largest ? larger : smaller);
}

Arrays emit(const Put& p, Operation& op) {
  return scatter_into_base(op, p.dim, [&](Symbol element, Symbol item) { return p.adds ? element + item : item; });
}

Arrays emit(const Recurrence& p, Operation& op) {
  const Context& at = op.at;
  Builder& code = at.code();
  const auto& [shape, dtype] = op.type();
  const bool is_unrolled = at.unrolls(numel_of(shape));
  // Rounding errors add up along the line, so the running value is kept wide.
  const DType wide = is_floating_point(dtype) ? kFloat64 : kInt64;
  const Array factors = is_unrolled ? op.operands[0] : in_memory(at, op.operands[0]);
  const Array terms = is_unrolled ? op.operands[1] : in_memory(at, op.operands[1]);
  const Array result = writable(at, op.type(), is_unrolled);
  const int64_t size = shape[p.dim];
  for_each_index(at, is_unrolled, with_size(shape, p.dim, 1), [&](Symbols index) {
    Cell running(at, is_unrolled, code.number(p.from_one ? 1 : 0, wide));
    for_range(at, is_unrolled, code.integer(0), code.integer(size), size, [&](Symbol step) {
      index[p.dim] = p.reverse ? code.integer(size - 1) - step : step;
      const Symbol a = cast(read(at, factors, index), wide);
      const Symbol b = cast(read(at, terms, index), wide);
      const Symbol before = running.get();
      Symbol afresh = p.from_one ? code.number(0, kBool) : either(equal(step, 0), equal(a, 0));
      if (p.strong_zeros) afresh = either(afresh, equal(before, 0));
      const Symbol after = where(afresh, b, a * before + b);
      running.set(after);
      write(at, result, index, cast(after, result.dtype));
    });
  });
  seal(at, result);
  return {result};
}

}  // namespace lamina::internal::codegen
