#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/exported/interpreter.h>
#include <lamina/transforms/exported/operations.h>
#include <lamina/transforms/exported/variable.h>

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <utility>
#include <vector>

namespace lamina::internal::exported {
namespace {

/// Widens the halves of an operation that computes on halves alone, since here it may take several steps.
bool widen_halves(const Statement& statement, std::vector<schema::Keyword>& keywords) {
  // Lookups need only a part of their table, and the rest depend on the dtype.
  constexpr std::array kAsTheyAre = {"aten.embedding.", "aten.index.",    "aten.index_select.", "aten.gather.",
                                     "aten.nan_to_num", "aten.rand_like", "aten.linalg_pinv"};
  const bool computes =
      statement.operation->sharing == Operation::kNever &&
      std::ranges::none_of(kAsTheyAre, [&](const char* name) { return statement.target.starts_with(name); });
  if (!computes || statement.outputs.empty() || !is_half(statement.outputs[0].dtype)) return false;
  bool has_half = false;
  for (const auto& [name, value] : keywords) {
    if (value.kind() != schema::Kind::kTensor || !is_floating_point(value.as_tensor().dtype())) continue;
    has_half = has_half || is_half(value.as_tensor().dtype());
    if (!is_half(value.as_tensor().dtype()) && value.as_tensor().dim() > 0) return false;
  }
  for (auto& [name, value] : keywords) {
    if (value.kind() == schema::Kind::kTensor) value = widened(value.as_tensor());
  }
  return has_half;
}

bool holds_float64(const Value& value) {
  if (value.kind() == schema::Kind::kList) return std::ranges::any_of(value.items(), holds_float64);
  return value.kind() == schema::Kind::kTensor && value.as_tensor().dtype() == kFloat64;
}

/// A tuple or list as its items, and anything else by itself.
std::vector<Value> results_of(const Statement& statement, std::vector<schema::Keyword> keywords) {
  const bool is_widened = widen_halves(statement, keywords);
  // Where only the default dtype would decide, the file does.
  const bool undoes_default = default_dtype() == kFloat64 && !statement.outputs.empty() &&
                              statement.outputs[0].dtype == kFloat32 &&
                              std::ranges::none_of(keywords, holds_float64, &schema::Keyword::value);
  Arguments arguments(std::move(keywords));
  const Value result = statement.operation->run(arguments);
  arguments.check_all_taken();
  const bool has_items = result.kind() == schema::Kind::kList || result.kind() == schema::Kind::kTuple;
  std::vector<Value> results = has_items ? result.items() : std::vector(1, result);
  for (Value& one : results) {
    if (one.kind() != schema::Kind::kTensor) continue;
    if (is_widened && one.as_tensor().dtype() == kFloat32) one = one.as_tensor().to(statement.outputs[0].dtype);
    if (undoes_default && holds_float64(one)) one = one.as_tensor().to(kFloat32);
    if (statement.has_no_grad) one = detach(one.as_tensor());
  }
  return results;
}

void count_reads(const Source& source, std::vector<int>& reads) {
  if (source.slot != kNoSlot) ++reads[source.slot];
  if (!source.items) return;
  for (const Source& item : *source.items) count_reads(item, reads);
}

class Run {
 public:
  Run(const Block& block, std::vector<Value> inputs)
      : block_(block), reads_left_(block.slot_count), slots_(block.slot_count) {
    for (const Source& output : block.outputs) count_reads(output, reads_left_);
    for (const Statement& statement : block.statements) {
      for (const Statement::Input& input : statement.inputs) count_reads(input.source, reads_left_);
    }
    if (inputs.size() != block.inputs.size())
      fail("a graph takes ", block.inputs.size(), " inputs, but got ", inputs.size(), ".");
    for (size_t i = 0; i < inputs.size(); ++i) keep(block.inputs[i], std::make_shared<Variable>(std::move(inputs[i])));
  }

  std::vector<Value> finish() && {
    for (const Statement& statement : block_.statements) {
      try {
        run(statement);
      } catch (const Error& error) {
        io::rethrow_about(io::excerpt(statement.name + " (" + statement.target + ")"), error);
      }
    }
    std::vector<Value> outputs;
    outputs.reserve(block_.outputs.size());
    for (const Source& output : block_.outputs) outputs.push_back(read(output));
    return outputs;
  }

 private:
  void keep(int slot, std::shared_ptr<Variable> variable) {
    if (slot != kNoSlot && reads_left_[slot] > 0) slots_[slot] = std::move(variable);
  }

  Value read(const Source& source) {
    if (source.items) {
      std::vector<Value> items;
      for (const Source& item : *source.items) items.push_back(read(item));
      return Value::list(std::move(items));
    }
    if (source.slot == kNoSlot) return source.constant;
    Value value = slots_[source.slot]->read();
    if (--reads_left_[source.slot] == 0) slots_[source.slot] = nullptr;
    return value;
  }

  static std::vector<Value> take_branch(const Statement& statement, const Value& predicate,
                                        const std::vector<Value>& operands) {
    const auto side = [&](int number) {
      return [&, number] { return Value::list(interpret(statement.branches[number], operands)).tensors(); };
    };
    const Tensor holds = predicate.kind() == schema::Kind::kTensor ? predicate.as_tensor().to(kBool)
                                                                   : full({}, predicate.as_bool(), kBool);
    const auto unnamed = Call::pause();
    std::vector<Tensor> results = cond(holds, side(0), side(1));
    for (Tensor& result : results) result = statement.has_no_grad ? detach(result) : result;
    return {results.begin(), results.end()};
  }

  void run(const Statement& statement) {
    const std::shared_ptr<Variable> first =
        statement.effect == Statement::Effect::kNone ? nullptr : slots_[statement.inputs[0].source.slot];
    std::vector<schema::Keyword> keywords;
    keywords.reserve(statement.inputs.size());
    for (const auto& [name, source] : statement.inputs) keywords.push_back({name, read(source)});
    const std::vector<Value> results = statement.operation != nullptr
                                           ? results_of(statement, keywords)
                                           : take_branch(statement, keywords[0].value, keywords[1].value.items());
    if (statement.effect == Statement::Effect::kWrites) first->write(results.at(0).as_tensor(), statement.has_no_grad);
    if (statement.effect == Statement::Effect::kViews) keywords[0].value = {};

    for (size_t i = 0; i < statement.outputs.size(); ++i) {
      const auto& [slot, shape, dtype] = statement.outputs[i];
      if (slot == kNoSlot || reads_left_[slot] == 0) continue;
      if (i >= results.size()) fail("lamina lacks its result ", i, ".");
      if (statement.effect == Statement::Effect::kWrites) {
        keep(slot, first);
        continue;
      }
      if (shape && results[i].as_tensor().shape() != *shape)
        fail("it gives shape ", results[i].as_tensor().shape(), ", but the file says ", *shape, ".");
      if (statement.effect == Statement::Effect::kNone) {
        keep(slot, std::make_shared<Variable>(results[i]));
        continue;
      }
      if (statement.target.starts_with("aten.detach.")) {
        keep(slot, Variable::detached(results[i].as_tensor(), first));
        continue;
      }
      const auto view = [&statement, keywords, i](const Tensor& x) {
        std::vector<schema::Keyword> all = keywords;
        all[0].value = x;
        // A conversion that changes nothing must leave positions alone too.
        const bool is_identity = statement.operation->sharing == Operation::kIfUnchanged ||
                                 statement.operation->sharing == Operation::kIfNotTraining;
        return is_identity ? x : results_of(statement, std::move(all)).at(i).as_tensor();
      };
      keep(slot, std::make_shared<Variable>(results[i], first, view));
    }
  }

  const Block& block_;
  std::vector<int> reads_left_;
  std::vector<std::shared_ptr<Variable>> slots_;
};

}  // namespace

std::vector<Value> interpret(const Block& block, std::vector<Value> inputs) {
  return Run(block, std::move(inputs)).finish();
}

}  // namespace lamina::internal::exported
