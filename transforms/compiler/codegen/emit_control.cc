#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/codegen/emit.h>
#include <lamina/transforms/compiler/codegen/formulas.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// Whether any element of a bool array is `value`, in each lane.
Symbol has_any(const Context& at, const Array& x, bool value) {
  const bool is_unrolled = !x.is_in_memory() || x.numel() <= at.limit;
  Cell found(at, is_unrolled, at.code().number(0, kBool));
  for_each_index(at, is_unrolled, x.shape, [&](const Symbols& index) {
    const Symbol element = read(at, x, index);
    found.set(either(found.get(), value ? element : opposite(element)));
  });
  return found.get();
}

Symbol holds(const Context& at, const Array& predicate) { return at.code().any_lane(has_any(at, predicate, true)); }

/// A small array in variables, which can be set inside a branch or loop and read after it.
class Variables {
 public:
  Variables(const Context& at, TensorType type) : type_(std::move(type)), variables_(numel_of(type_.shape)) {
    for (Symbol& variable : variables_) variable = at.code().variable(type_.dtype, at.lanes);
  }

  Array get(const Context& at) const {
    Symbols values = variables_;
    for (Symbol& value : values) value = at.code().get(value);
    return array_of(type_, std::move(values));
  }

  void set(const Context& at, const Array& x) const {
    for (size_t i = 0; const Symbol value : read_all(at, x)) at.code().set(variables_[i++], value);
  }

 private:
  TensorType type_;
  Symbols variables_;
};

/// What a loop carries from step to step. A large carry has two places in memory, which take turns.
class Carry {
 public:
  Carry(const Context& at, const Array& first) : at_(at) {
    if (at.unrolls(first.numel())) {
      variables_.emplace(at, TensorType{first.shape, first.dtype}).set(at, first);
      return;
    }
    both_ = allocate(at, {with_dim(first.shape, 0, 2), first.dtype});
    turn_ = at.code().variable(kInt64, 1);
    at.code().set(turn_, at.code().integer(0));
    copy(at, place(at.code().integer(0)), first);
  }

  /// Its present value, which the reader may write over.
  Array take() {
    if (variables_) return variables_->get(at_);
    now_ = at_.code().get(turn_);
    Array present = place(now_);
    seal(at_, present);
    taken_ = present.elements;
    next_ = place(1 - now_);
    return present;
  }

  const std::optional<Array>& destination() const { return next_; }

  void put(const Array& x) {
    if (variables_) return variables_->set(at_, x);
    Array present = place(now_);
    present.elements = taken_.lock();
    if (present.is_same(x)) return;
    copy(at_, *next_, x);
    at_.code().set(turn_, 1 - now_);
  }

 private:
  /// With elements of its own, so that it can tell when it has one holder.
  Array place(Symbol turn) const {
    Array one = without_unit_dim(slice(*both_, 0, turn), 0);
    one.elements = std::make_shared<Elements>(*one.elements);
    return one;
  }

  const Context& at_;
  std::optional<Variables> variables_;
  std::optional<Array> both_;
  std::optional<Array> next_;
  std::weak_ptr<Elements> taken_;
  Symbol turn_;
  Symbol now_;
};

class Carries {
 public:
  /// Takes the first `count` operands.
  Carries(Operation& op, int count) : op_(op) {
    for (const Array& first : std::span(op.operands).first(count)) carries_.emplace_back(op.at, first);
    op.operands.erase(op.operands.begin(), op.operands.begin() + count);
  }

  Arrays take() {
    Arrays values;
    for (Carry& carry : carries_) values.push_back(carry.take());
    return values;
  }

  /// Runs `body` on the carries and then `others`, and gives all its outputs. `destinations` are for those after the
  /// carries.
  Arrays step(const Program& body, const Arrays& others, const Destinations& destinations) {
    Arrays inputs = concatenated(take(), others);
    Destinations all;
    for (const Carry& carry : carries_) all.push_back(carry.destination());
    Arrays outputs = emit_graph(op_.at, body.graph(), std::move(inputs), concatenated(std::move(all), destinations));
    for (size_t i = 0; i < carries_.size(); ++i) carries_[i].put(outputs[i]);
    return outputs;
  }

 private:
  const Operation& op_;
  std::vector<Carry> carries_;
};

Array place_for(const Operation& op, int result) {
  return op.destinations[result] ? *op.destinations[result] : allocate(op.at, op.type(result));
}

}  // namespace

Arrays emit(const Cond& p, Operation& op) {
  const Context& at = op.at;
  const int count = static_cast<int>(op.node.results.size());
  Destinations large(count);
  std::vector<std::optional<Variables>> small(count);
  for (int i = 0; i < count; ++i) {
    if (at.unrolls(numel_of(op.type(i).shape))) {
      small[i].emplace(at, op.type(i));
    } else {
      large[i] = place_for(op, i);
    }
  }
  at.code().branch(holds(at, op.operands[0]), [&](bool outcome) {
    const Arrays outputs = emit_graph(at, (outcome ? p.on_true : p.on_false)->graph(), sublist(op.operands, 1), large);
    for (int i = 0; i < count; ++i) small[i] ? small[i]->set(at, outputs[i]) : copy(at, *large[i], outputs[i]);
  });
  Arrays results;
  for (int i = 0; i < count; ++i) seal(at, results.emplace_back(small[i] ? small[i]->get(at) : *large[i]));
  return results;
}

Arrays emit(const Scan& p, Operation& op) {
  const Context& at = op.at;
  Builder& code = at.code();
  Carries carries(op, p.carries);
  for (Array& sequence : std::span(op.operands).first(p.sequences)) sequence = in_memory(at, sequence);
  Arrays stacks;
  for (int i = p.carries; i < std::ssize(op.node.results); ++i) stacks.push_back(place_for(op, i));
  code.repeat({code.integer(0), code.integer(p.length), p.length}, "scan " + std::to_string(p.length) + " steps",
              [&](Symbol count) {
                const Symbol index = p.reverse ? code.integer(p.length - 1) - count : count;
                const auto row_of = [&](const Array& x) { return without_unit_dim(slice(x, 0, index), 0); };
                Arrays inputs = op.operands;
                for (Array& sequence : std::span(inputs).first(p.sequences)) sequence = row_of(sequence);
                Destinations rows;
                std::ranges::transform(stacks, std::back_inserter(rows), row_of);
                const Arrays outputs = carries.step(*p.body, inputs, rows);
                for (size_t i = 0; i < rows.size(); ++i) copy(at, *rows[i], outputs[p.carries + i]);
              });
  for (const Array& stack : stacks) seal(at, stack);
  return concatenated(carries.take(), stacks);
}

Arrays emit(const While& p, Operation& op) {
  Builder& code = op.at.code();
  const Symbol goes_on = code.variable(kBool, 1);
  code.set(goes_on, holds(op.at, op.operands[0]));
  Carries carries(op, p.carries);
  code.repeat_while(goes_on, [&] { code.set(goes_on, holds(op.at, carries.step(*p.body, op.operands, {})[0])); });
  return carries.take();
}

Arrays emit(const Require& p, Operation& op) {
  op.at.code().fail_if(has_any(op.at, op.operands[0], false), op.failure(p.message));
  return {};
}

Arrays emit(const StandIn& /*p*/, Operation& op) {
  const Context& at = op.at;
  Builder& code = at.code();
  const Array& x = op.operands[0];
  const int64_t size = x.shape[0];
  if (size == 1) {
    // The examples are the lanes.
    const Symbol first = code.first_true_lane(read_all(at, op.operands[1])[0]);
    Symbols values = read_all(at, x);
    for (Symbol& value : values) value = code.lane(value, first);
    return {array_of(op.type(), std::move(values))};
  }
  const bool is_unrolled = size <= at.limit;
  const Array active = is_unrolled ? op.operands[1] : in_memory(at, op.operands[1]);
  Cell first(at, is_unrolled, code.integer(0));
  for_range(at, is_unrolled, code.integer(0), code.integer(size), size, [&](Symbol count) {
    const Symbol i = code.integer(size - 1) - count;
    first.set(where(read(at, active, {&i, 1}), i, first.get()));
  });
  return {expanded(slice(in_memory(at, x), 0, first.get()), x.shape)};
}

}  // namespace lamina::internal::codegen
