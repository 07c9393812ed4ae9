#include <lamina/functorch/batching/example_moves.h>
#include <lamina/functorch/levels/batched_tensor.h>
#include <lamina/functorch/levels/branch_level.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/tensor/ops/shape.h>

#include <map>

namespace lamina::internal {
namespace {

using Levels = std::vector<VmapLevel*>;

Shape batch_sizes(const Levels& levels) {
  Shape sizes;
  for (const VmapLevel* level : levels) sizes.push_back(level->examples().size);
  return sizes;
}

Examples examples_at(const Levels& levels, const std::vector<int64_t>& positions) {
  Examples examples{std::ssize(positions), {}, /*are_in_branch=*/true};
  int64_t stride = numel_of(batch_sizes(levels));
  for (const VmapLevel* level : levels) {
    const Examples& all = level->examples();
    stride /= all.size;
    for (const Numbering& numbering : all.numberings) {
      std::vector<int64_t> picked(positions.size());
      const auto earlier = numbering.picked.defined() ? numbering.picked.to_vector<int64_t>() : std::vector<int64_t>();
      for (size_t i = 0; i < picked.size(); ++i) {
        const int64_t example = positions[i] / stride % all.size;
        picked[i] = earlier.empty() ? numbering.first + example : earlier[example];
      }
      examples.numberings.push_back({numbering.level, 0, tensor(picked)});
    }
  }
  return examples;
}

Tensor take_rows(const Tensor& x, const Tensor& rows, bool are_distinct) {
  return apply_primitive(Gather{0, {.are_valid = true, .are_distinct = are_distinct}}, x, along_dim(rows, 0, x.dim()));
}

/// A tensor that holds all of a branch's examples in a dim of its own, as an inner branch makes. It is the same for
/// each of them, whatever wrappers lie beneath.
class JoinedTensor final : public Wrapper {
 public:
  JoinedTensor(Interpreter& level, Tensor&& value) : Wrapper(level, Shape(value.shape()), std::move(value)) {}

  bool is_transparent() const override { return false; }
};

/// A batch made of some examples of outer levels.
class BranchLevel final : public VmapLevel {
 public:
  BranchLevel(const char* name, Levels levels, const std::vector<int64_t>& positions)
      : VmapLevel(name, examples_at(levels, positions), Role::kCapturing),
        levels_(std::move(levels)),
        positions_(tensor(positions)) {}

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    if (picks_from_outside(primitive, operands)) return dispatch(primitive, operands);
    bool any_batched = false;
    bool any_joined = false;
    for (Tensor& operand : operands) {
      if (wrapper_of(operand) != nullptr && !owns(operand)) operand = admit(operand);
      if (!owns(operand)) continue;
      if (as_batched(wrapper_of(operand)) != nullptr) {
        any_batched = true;
      } else {
        any_joined = true;
        operand = Wrapper::peel(std::move(operand));
      }
    }
    TensorList results = any_batched ? VmapLevel::process(primitive, operands) : dispatch(primitive, operands);
    for (Tensor& result : results) {
      if ((any_batched || any_joined) && !owns(result))
        result = TensorAccess::make<JoinedTensor>(*this, std::move(result));
    }
    return results;
  }

  /// A result is joined if it comes from a body that gives the same for all examples.
  Unwrapped unwrap_result(Tensor x) const {
    if (owns(x) && as_batched(wrapper_of(x)) == nullptr) return {Wrapper::peel(std::move(x)), std::nullopt};
    return unwrap(std::move(x));
  }

  /// The admitted tensors hold this level, so they must be let go of when it ends.
  void finish() noexcept override { admitted_.clear(); }

 private:
  struct Admitted {
    Tensor original;  // Keeps its address from being reused.
    Tensor picked;
  };

  bool owns(const Tensor& x) const { return own_wrapper<Wrapper>(x) != nullptr; }

  /// Whether `primitive` takes the same part of a captured tensor for all examples. Then only that part need be
  /// admitted.
  bool picks_from_outside(Primitive primitive, std::span<const Tensor> operands) const {
    if (std::ranges::any_of(operands, [&](const Tensor& x) { return owns(x); })) return false;
    if (primitive.is_one_of<Gather>()) return !differs_by_example(operands[1]);
    return primitive.is_one_of<Narrow>();
  }

  /// Whether `x` or its derivative can differ among the examples. In `vmap(grad(f))`, a shared weight has a gradient
  /// for each. What is computed from plain tensors must not count, since an inner branch mixes it with joined ones.
  bool varies(const Tensor& x) const {
    for (const Wrapper* wrapper = wrapper_of(x); wrapper != nullptr && wrapper->reveal();
         wrapper = wrapper_of(wrapper->value())) {
      const Interpreter& level = wrapper->interpreter();
      if (level.depth() < levels_.front()->depth()) break;
      const bool is_batched = as_batched(wrapper) != nullptr;
      if (is_batched && std::ranges::count(levels_, &level) > 0) return true;
      if (!is_batched && level.may_follow(*wrapper)) return true;
    }
    return false;
  }

  /// A tensor from outside, cut down to this branch's examples if it `varies`.
  Tensor admit(const Tensor& x) {
    if (is_token(x)) {
      if (!varies(x)) return x;
      fail(Cause::kFailedPrecondition, "the pullback of a function that branches by example cannot be called inside ",
           name(), " over the same examples. Call vjp there too.");
    }
    const TensorImpl* identity = &TensorAccess::impl(x);
    if (const auto found = admitted_.find(identity); found != admitted_.end()) return found->second.picked;
    Tensor all = as_captured(x);
    if (!varies(all)) return x;
    for (size_t i = levels_.size(); i-- > 0;) all = join_examples(*levels_[i], std::move(all));
    const Tensor picked =
        take_rows(flatten(all, 0, static_cast<int>(levels_.size()) - 1), positions_, /*are_distinct=*/true);
    return admitted_.emplace(identity, Admitted{x, wrap(picked, 0)}).first->second.picked;
  }

  Levels levels_;
  Tensor positions_;
  std::map<const TensorImpl*, Admitted> admitted_;
};

}  // namespace

Tensors run_for_examples(const char* name, const Levels& levels, const std::vector<int64_t>& positions,
                         absl::FunctionRef<Tensors()> body) {
  std::vector<VmapLevel::Unwrapped> compact;
  {
    const Running<BranchLevel> level(name, levels, positions);
    for (Tensor& result : body()) compact.push_back(level->unwrap_result(std::move(result)));
  }
  const Call call(name);
  const Shape sizes = batch_sizes(levels);
  std::vector<int64_t> sources(numel_of(sizes));
  for (size_t i = 0; i < positions.size(); ++i) sources[positions[i]] = static_cast<int64_t>(i);
  const Tensor rows = tensor(sources);

  Tensors results;
  for (auto& [value, batch_dim] : compact) {
    if (batch_dim) {
      value = unflatten(take_rows(movedim(value, *batch_dim, 0), rows, /*are_distinct=*/false), 0, sizes);
      for (VmapLevel* level : levels) value = split_examples(*level, std::move(value));
    }
    results.push_back(std::move(value));
  }
  return results;
}

}  // namespace lamina::internal
