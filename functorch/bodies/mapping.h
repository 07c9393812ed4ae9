#pragma once

#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <string>

namespace lamina::internal {

/// Runs a function of one example on a batch. It stands in for the level that saw an operation, which may have ended.
///
/// So that errors can name examples, their numbers follow the operands. In a staged branch they depend on values.
class Mapping {
 public:
  /// `is_numbered` can be false only for a function that neither fails nor prints.
  Mapping(const Examples& examples, Flags batched, bool is_numbered);
  explicit Mapping(const Batch& batch) : Mapping(batch.examples, batch.batched_from(0), /*is_numbered=*/true) {}

  int64_t size() const { return examples_.size; }
  const Flags& batched() const { return batched_; }

  /// Equal for mappings that do the same.
  std::string key() const;

  /// `operands`, and then the numbers of `examples`.
  Tensors with_numbers(Tensors operands, const Examples& examples) const;

  /// The types of that list, from those of one example's operands.
  ResultTypes operand_types(ResultTypes types) const;

  /// Calls `body` inside a level for the examples whose numbers end `operands`, with the rest wrapped.
  Tensors run(Tensors operands, absl::FunctionRef<Tensors(VmapLevel&, Tensors)> body) const;

  /// `f` of such a list, with the examples along dim 0 of every result.
  Tensors call(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands) const;

  /// Wraps those that are defined and batched. Any numbers are dropped.
  Tensors wrap_operands(VmapLevel& level, Tensors operands) const;

 private:
  Examples examples_;
  Flags batched_;
  size_t number_count_;
};

/// Each of `tensors` that is defined, with the examples along dim 0.
Tensors stack_examples(const VmapLevel& level, Tensors tensors);

/// The mapping that `body` needs, given which of its inputs are `batched`.
Mapping mapping_for(const Program& body, const Examples& examples, Flags batched);

/// Whether each example's predicate holds. That may be the predicate of an inner batch.
Tensor any_of_each(const Tensor& predicates);

/// The results of `body` for an empty batch.
TensorList no_examples(const Program& body);

}  // namespace lamina::internal
