#include <lamina/autograd/tape.h>
#include <lamina/functorch/levels/grad_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/call/reverse_call.h>

namespace lamina::internal {

class ReverseCall {
 public:
  ReverseCall(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated,
              absl::FunctionRef<ResultTrees()> body)
      : name_(name) {
    pass_.record(name, [&](GradLevel& level) {
      wrap_arguments(level, arguments, differentiated);
      const ResultTrees result = body();
      const Call call(name);
      for (size_t leaf = 0; leaf < result.value.size(); ++leaf) {
        result.value[leaf] = pass_.output(level, result.value.usable_leaf(leaf, "the result"));
        outputs_.push_back(type_of(result.value[leaf]));
      }
      for (size_t leaf = 0; leaf < result.aux.size(); ++leaf) {
        result.aux[leaf] = level.unwrap(result.aux.usable_leaf(leaf, "the aux result")).value;
      }
      // The wrappers would keep memory from being freed or reused during the backward pass.
      for (const FlatTree& argument : arguments) argument.clear();
    });
  }

  TensorList gradient_of_sum(int mapped_rank) && {
    const Call call(name_);
    const TensorType& output = outputs_.front();
    if (rank_of(output.shape) != mapped_rank) {
      fail("the function must return a scalar", mapped_rank > 0 ? " for each example" : "",
           ", but its result has shape ", output.shape, ". Reduce it with sum, or use jacrev for the whole Jacobian.");
    }
    if (!is_floating_point(output.dtype))
      fail("the function must return a floating tensor, but gave ", output.dtype,
           is_complex(output.dtype) ? ". Take its real or abs, or use vjp." : ".");
    const Tensor seed = expand(ones({}, output.dtype), output.shape);
    return sums_of(std::move(pass_).pull({&seed, 1}));
  }

  TensorList gradients_for(const FlatTree& cotangent) const {
    const Call call(name_);
    Tensors seeds(outputs_.size());
    for (size_t leaf = 0; leaf < outputs_.size(); ++leaf) {
      const TensorType& output = outputs_[leaf];
      if (!is_inexact(output.dtype)) continue;
      const Tensor seed = cotangent.usable_leaf(leaf, "the cotangent");
      if (seed.shape() != output.shape) {
        fail(cotangent.name_leaf("the cotangent", leaf), " has shape ", seed.shape(), ", but the result has ",
             output.shape, ".");
      }
      seeds[leaf] = seed.to(output.dtype);
    }
    return sums_of(pass_.pull(seeds));
  }

  TensorList gradients_for(size_t leaf, const Tensor& cotangent) const {
    const Call call(name_);
    return sums_of(pass_.pull_one(leaf, cotangent));
  }

 private:
  void wrap_arguments(GradLevel& level, std::span<const FlatTree> arguments, ArgumentSet differentiated) {
    const Call call(name_);
    for (int position = 0; position < std::ssize(arguments); ++position) {
      const FlatTree& argument = arguments[position];
      for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
        if (has_position(differentiated, position)) {
          Tensor x = differentiable_leaf(argument, leaf, position);
          inputs_.push_back(type_of(x));
          argument[leaf] = pass_.input(level, std::move(x));
        } else if (argument[leaf].defined()) {
          argument[leaf] = level.wrap(argument.usable_leaf(leaf, "argument", position), kUntracked);
        }
      }
    }
  }

  TensorList sums_of(std::vector<Gradient> gradients) const {
    TensorList sums;
    for (size_t i = 0; i < gradients.size(); ++i) {
      Tensor sum = gradients[i].take();
      sums.push_back(sum.defined() ? std::move(sum) : zeros(inputs_[i].shape, inputs_[i].dtype));
    }
    return sums;
  }

  const char* name_;
  ReversePass pass_;
  SmallVector<TensorType, 8> inputs_;
  ResultTypes outputs_;
};

void run_grad(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated, int mapped_rank,
              absl::FunctionRef<ResultTrees()> body) {
  TensorList gradients = ReverseCall(name, arguments, differentiated, body).gradient_of_sum(mapped_rank);
  move_to_arguments(gradients.begin(), arguments, differentiated);
}

Tensor* move_to_arguments(Tensor* first, std::span<const FlatTree> arguments, ArgumentSet differentiated) {
  for (int position = 0; position < std::ssize(arguments); ++position) {
    if (!has_position(differentiated, position)) continue;
    const FlatTree& argument = arguments[position];
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) argument[leaf] = std::move(*first++);
  }
  return first;
}

std::shared_ptr<const ReverseCall> record(const char* name, std::span<const FlatTree> arguments,
                                          ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body) {
  return std::make_shared<const ReverseCall>(name, arguments, differentiated, body);
}

void pull_back(const ReverseCall& reverse_call, const FlatTree& cotangent, const FlatTree& gradients) {
  gradients.assign(reverse_call.gradients_for(cotangent));
}

TensorList pull_back_one(const ReverseCall& reverse_call, size_t leaf, const Tensor& cotangent) {
  return reverse_call.gradients_for(leaf, cotangent);
}

Tensor differentiable_leaf(const FlatTree& argument, size_t leaf, int position) {
  Tensor x = argument.usable_leaf(leaf, "argument", position);
  if (!is_inexact(x.dtype())) {
    fail(argument.name_leaf(name_of("argument", position), leaf), " is ", x.dtype(),
         ", but only floating tensors can be differentiated. Convert it with to(), or pass it separately.");
  }
  return x;
}

}  // namespace lamina::internal
