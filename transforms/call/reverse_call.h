#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/positions.h>
#include <lamina/transforms/tree/with_aux.h>

#include <memory>
#include <span>

// Reverse mode on the trees of a call.
namespace lamina::internal {

/// Runs `body`, whose value must be one scalar for each example of `mapped_rank` dims. Then it replaces the leaves of
/// the `differentiated` arguments by their gradients.
void run_grad(const char* name, std::span<const FlatTree> arguments, ArgumentSet differentiated, int mapped_rank,
              absl::FunctionRef<ResultTrees()> body);

class ReverseCall;

/// Runs `body`, and keeps what is needed to pull cotangents of its value back to the `differentiated` arguments. It
/// leaves all the arguments' leaves undefined.
std::shared_ptr<const ReverseCall> record(const char* name, std::span<const FlatTree> arguments,
                                          ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body);

/// Writes the gradients for `cotangent` to the leaves of `gradients`, which are those of the differentiated arguments.
void pull_back(const ReverseCall& reverse_call, const FlatTree& cotangent, const FlatTree& gradients);

/// The gradients for a cotangent of one leaf of the value. One thread at a time may ask.
TensorList pull_back_one(const ReverseCall& reverse_call, size_t leaf, const Tensor& cotangent);

/// Moves tensors from `first` on to the leaves of the `differentiated` arguments, and returns where it stopped.
Tensor* move_to_arguments(Tensor* first, std::span<const FlatTree> arguments, ArgumentSet differentiated);

/// A leaf of a differentiated argument, which must be floating.
Tensor differentiable_leaf(const FlatTree& argument, size_t leaf, int position);

}  // namespace lamina::internal
