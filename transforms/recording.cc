#include <lamina/autograd/tape.h>
#include <lamina/functorch/grad_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/recording.h>

namespace lamina::internal {

class Recording {
 public:
  Recording(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated,
            absl::FunctionRef<ResultTrees()> body)
      : name_(name) {
    const Running<GradLevel> level(name, tape_);
    wrap_arguments(level, arguments, differentiated);
    const ResultTrees result = body();

    const Call call(name);
    for (size_t leaf = 0; leaf < result.value.size(); ++leaf) {
      auto [value, slot] = level->unwrap(result.value.usable_leaf(leaf, "the result"));
      outputs_.push_back({slot, value.shape(), value.dtype()});
      result.value[leaf] = std::move(value);
    }
    for (size_t leaf = 0; leaf < result.aux.size(); ++leaf) {
      result.aux[leaf] = level->unwrap(result.aux.usable_leaf(leaf, "the aux result")).value;
    }
    // The wrappers would keep memory from being freed or reused during the backward pass.
    for (const FlatTree& argument : arguments) argument.clear();
  }

  TensorList gradient_of_sum(int mapped_rank) && {
    const Call call(name_);
    const End& output = outputs_.front();
    if (rank_of(output.shape) != mapped_rank) {
      fail("the function must return a scalar", mapped_rank > 0 ? " for each example" : "",
           ", but its result has shape ", output.shape, ". Reduce it with sum, or use jacrev for the whole Jacobian.");
    }
    if (!is_floating_point(output.dtype))
      fail("the function must return float32 or float64, but gave ", output.dtype, ".");
    std::vector<Gradient> gradients = tape_.new_gradients();
    if (output.slot != kUntracked) gradients[output.slot].add(expand(ones({}, output.dtype), output.shape));
    std::move(tape_).backward(gradients);
    return input_gradients(gradients);
  }

  TensorList gradients_for(const FlatTree& cotangent) const {
    const Call call(name_);
    std::vector<Gradient> gradients = tape_.new_gradients();
    for (size_t leaf = 0; leaf < outputs_.size(); ++leaf) {
      const End& output = outputs_[leaf];
      if (!is_floating_point(output.dtype)) continue;
      const Tensor seed = cotangent.usable_leaf(leaf, "the cotangent");
      if (seed.shape() != output.shape) {
        fail(cotangent.name_leaf("the cotangent", leaf), " has shape ", seed.shape(), ", but the result has ",
             output.shape, ".");
      }
      if (output.slot != kUntracked) gradients[output.slot].add(seed.to(output.dtype));
    }
    tape_.backward(gradients);
    return input_gradients(gradients);
  }

  TensorList gradients_for(size_t leaf, const Tensor& cotangent) const {
    const Call call(name_);
    if (scratch_.empty()) scratch_ = tape_.new_gradients();
    if (const Slot slot = outputs_[leaf].slot; slot != kUntracked) {
      scratch_[slot].add(cotangent);
      tape_.backward_from(slot, scratch_);
    }
    return input_gradients(scratch_);
  }

 private:
  /// An input or output of the function.
  struct End {
    Slot slot;
    Shape shape;
    DType dtype;
  };

  void wrap_arguments(const Running<GradLevel>& level, std::span<const FlatTree> arguments,
                      ArgumentSet differentiated) {
    const Call call(name_);
    for (int position = 0; position < std::ssize(arguments); ++position, differentiated >>= 1) {
      const FlatTree& argument = arguments[position];
      const bool tracked = (differentiated & 1) != 0;
      for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
        if (!tracked && !argument[leaf].defined()) continue;
        Tensor x =
            tracked ? differentiable_leaf(argument, leaf, position) : argument.usable_leaf(leaf, "argument", position);
        if (tracked) inputs_.push_back({tape_.add_input(), x.shape(), x.dtype()});
        argument[leaf] = level->wrap(std::move(x), tracked ? inputs_.back().slot : kUntracked);
      }
    }
  }

  TensorList input_gradients(std::span<Gradient> gradients) const {
    TensorList result;
    for (const End& input : inputs_) {
      Tensor gradient = gradients[input.slot].take();
      result.push_back(gradient.defined() ? std::move(gradient) : zeros(input.shape, input.dtype));
    }
    return result;
  }

  const char* name_;
  Tape tape_;
  SmallVector<End, 8> inputs_;
  SmallVector<End, 1> outputs_;
  mutable std::vector<Gradient> scratch_;  // Shared by the passes for single leaves.
};

void run_grad(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated, int mapped_rank,
              absl::FunctionRef<ResultTrees()> body) {
  TensorList gradients = Recording(name, arguments, differentiated, body).gradient_of_sum(mapped_rank);
  move_to_arguments(gradients.begin(), arguments, differentiated);
}

Tensor* move_to_arguments(Tensor* first, std::span<const FlatTree> arguments, ArgumentSet differentiated) {
  for (const FlatTree& argument : arguments) {
    for (size_t leaf = 0; (differentiated & 1) != 0 && leaf < argument.size(); ++leaf)
      argument[leaf] = std::move(*first++);
    differentiated >>= 1;
  }
  return first;
}

std::shared_ptr<const Recording> record(const char* name, std::span<const FlatTree> arguments,
                                        ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body) {
  return std::make_shared<const Recording>(name, arguments, differentiated, body);
}

void pull_back(const Recording& recording, const FlatTree& cotangent, const FlatTree& gradients) {
  gradients.assign(recording.gradients_for(cotangent));
}

TensorList pull_back_one(const Recording& recording, size_t leaf, const Tensor& cotangent) {
  return recording.gradients_for(leaf, cotangent);
}

Tensor differentiable_leaf(const FlatTree& argument, size_t leaf, int position) {
  Tensor x = argument.usable_leaf(leaf, "argument", position);
  if (!is_floating_point(x.dtype())) {
    fail(argument.name_leaf(name_of("argument", position), leaf), " is ", x.dtype(),
         ", but only float32 and float64 tensors can be differentiated. Convert it with to(), or pass it separately.");
  }
  return x;
}

}  // namespace lamina::internal
