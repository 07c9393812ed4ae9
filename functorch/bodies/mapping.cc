#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <absl/functional/function_ref.h>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal {

Mapping::Mapping(const Examples& examples, Flags batched, bool is_numbered)
    : examples_{examples.size, {}, examples.are_in_branch},
      batched_(std::move(batched)),
      number_count_(is_numbered ? examples.numberings.size() : 0) {
  for (const Numbering& numbering : examples.numberings) examples_.numberings.push_back({numbering.level, 0});
}

std::string Mapping::key() const {
  std::vector<int> levels(number_count_);
  for (size_t i = 0; i < number_count_; ++i) levels[i] = examples_.numberings[i].level;
  return key_of("", examples_.size, number_count_ > 0 && examples_.are_in_branch, batched_, levels);
}

Tensors Mapping::with_numbers(Tensors operands, const Examples& examples) const {
  for (size_t i = 0; i < number_count_; ++i) operands.push_back(examples.numberings[i].numbers(examples.size));
  return operands;
}

ResultTypes Mapping::operand_types(ResultTypes types) const {
  for (size_t i = 0; i < types.size(); ++i) {
    if (batched_[i]) types[i].shape = with_dim(types[i].shape, 0, size());
  }
  types.resize(types.size() + number_count_, {{size()}, kInt64});
  return types;
}

Tensors Mapping::run(Tensors operands, absl::FunctionRef<Tensors(VmapLevel&, Tensors)> body) const {
  Examples examples = examples_;
  for (size_t i = 0; i < number_count_; ++i) examples.numberings[i].picked = operands[batched_.size() + i];
  const Running<VmapLevel> level("vmap", std::move(examples));
  return body(*level, wrap_operands(*level, std::move(operands)));
}

Tensors Mapping::call(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands) const {
  return run(std::move(operands), [&](VmapLevel& level, Tensors x) { return stack_examples(level, f(std::move(x))); });
}

Tensors Mapping::wrap_operands(VmapLevel& level, Tensors operands) const {
  operands.resize(batched_.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (batched_[i] && operands[i].defined()) operands[i] = level.wrap(std::move(operands[i]), 0);
  }
  return operands;
}

Tensors stack_examples(const VmapLevel& level, Tensors tensors) {
  for (Tensor& x : tensors) {
    if (x.defined()) x = level.stacked(std::move(x));
  }
  return tensors;
}

Mapping mapping_for(const Program& body, const Examples& examples, Flags batched) {
  return {examples, std::move(batched), /*is_numbered=*/body.is_observable()};
}

Tensor any_of_each(const Tensor& predicates) {
  return predicates.dim() == 1 ? predicates : any(predicates, dim_range(1, predicates.dim()));
}

TensorList no_examples(const Program& body) {
  TensorList results;
  for (const TensorType& type : body.output_types()) results.push_back(zeros(with_dim(type.shape, 0, 0), type.dtype));
  return results;
}

}  // namespace lamina::internal
