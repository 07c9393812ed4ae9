#include <lamina/autograd/gradient.h>
#include <lamina/functorch/levels/grad_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/graph/flags.h>

#include <absl/functional/function_ref.h>
#include <span>
#include <utility>
#include <vector>

namespace lamina::internal {

Tensor ReversePass::input(GradLevel& level, Tensor x) {
  ++input_count_;
  return level.wrap(std::move(x), tape_.add_input());
}

Tensor ReversePass::output(const GradLevel& level, Tensor y) {
  auto [value, slot] = y.defined() ? level.unwrap(std::move(y)) : GradLevel::Unwrapped{Tensor(), kUntracked};
  outputs_.push_back(slot);
  return std::move(value);
}

Tensors ReversePass::record(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Flags& wanted) {
  Tensors results;
  record("vjp", [&](GradLevel& level) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (wanted[i]) operands[i] = input(level, std::move(operands[i]));
    }
    results = f(std::move(operands));
    for (Tensor& result : results) result = output(level, std::move(result));
  });
  return results;
}

std::vector<Gradient> ReversePass::seeded(std::span<const Tensor> cotangents, std::span<const Tensor> usages) const {
  std::vector<Gradient> gradients = tape_.new_gradients();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (outputs_[i] == kUntracked || !cotangents[i].defined()) continue;
    Gradient& gradient = gradients[outputs_[i]];
    if (usages.empty()) {
      gradient.add(cotangents[i]);
    } else {
      gradient.add_part(cotangents[i], usages[i].to(cotangents[i].dtype()));
    }
  }
  return gradients;
}

std::vector<Gradient> ReversePass::of_inputs(std::vector<Gradient> all) const {
  all.resize(input_count_);
  return all;
}

std::vector<Gradient> ReversePass::pull(std::span<const Tensor> cotangents, std::span<const Tensor> usages) const& {
  std::vector<Gradient> gradients = seeded(cotangents, usages);
  tape_.backward(gradients);
  return of_inputs(std::move(gradients));
}

std::vector<Gradient> ReversePass::pull(std::span<const Tensor> cotangents, std::span<const Tensor> usages) && {
  std::vector<Gradient> gradients = seeded(cotangents, usages);
  std::move(tape_).backward(gradients);
  return of_inputs(std::move(gradients));
}

std::vector<Gradient> ReversePass::pull_one(size_t output, const Tensor& cotangent) const {
  if (scratch_.empty()) scratch_ = tape_.new_gradients();
  if (const Slot slot = outputs_[output]; slot != kUntracked) {
    scratch_[slot].add(cotangent);
    tape_.backward_from(slot, scratch_);
  }
  std::vector<Gradient> gradients(input_count_);
  for (size_t i = 0; i < input_count_; ++i) std::swap(gradients[i], scratch_[i]);
  return gradients;
}

Tensors by_operand(std::vector<Gradient> gradients, const Flags& wanted) {
  Tensors sums;
  for (auto next = gradients.begin(); const bool is_wanted : wanted)
    sums.push_back(is_wanted ? next++->take() : Tensor());
  return sums;
}

Tensors pull_through(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Tensors& cotangents,
                     const Flags& wanted, const Tensors& usages) {
  ReversePass pass;
  pass.record(f, std::move(operands), wanted);
  return by_operand(std::move(pass).pull(cotangents, usages), wanted);
}

}  // namespace lamina::internal
