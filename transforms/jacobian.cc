#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/jacobian.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/vmap.h>

namespace lamina::internal {
namespace {

/// The leaves of the `differentiated` arguments.
Tensors inputs_of(const char* name, const JacobianOptions& options, std::span<const FlatTree> arguments,
                  ArgumentSet differentiated) {
  const Call call(name);
  check_chunk_size(options.chunk_size);
  Tensors inputs;
  for (int position = 0; position < std::ssize(arguments); ++position) {
    if (!has_position(differentiated, position)) continue;
    for (size_t leaf = 0; leaf < arguments[position].size(); ++leaf) {
      inputs.push_back(differentiable_leaf(arguments[position], leaf, position));
    }
  }
  return inputs;
}

void check_outputs(const char* name, const FlatTree& value, const Tensors& inputs) {
  const Call call(name);
  for (size_t leaf = 0; leaf < value.size(); ++leaf) {
    if (is_complex(value[leaf].dtype()) && has_complex(inputs)) {
      fail(
          "the derivative of a complex result by a complex argument is four real numbers. Use view_as_real on one of "
          "them.");
    }
    if (is_inexact(value[leaf].dtype())) continue;
    fail(value.name_leaf("the result", leaf), " is ", value[leaf].dtype(),
         ", which has no derivative. Return it as the aux of a WithAux.");
  }
}

/// Each part of a complex element counts as an element.
Shape real_shape(const Tensor& x) { return is_complex(x.dtype()) ? joined(x.shape(), {2}) : x.shape(); }
int64_t real_count(const Tensor& x) { return numel_of(real_shape(x)); }

/// A tensor like `x` whose elements are numbered from `first`, with 1 at number `index` and 0 elsewhere. Made inside
/// `vmap`, no more of the basis exists than one chunk.
Tensor basis_vector(const Tensor& x, int64_t first, const Tensor& index) {
  const Tensor numbers = reshape(arange(first, first + real_count(x), kInt64), real_shape(x));
  return from_pairs_for(x.dtype(), eq(numbers, index).to(real_dtype(x.dtype())));
}

}  // namespace

TensorList blocks_by_rows(const JacobianOptions& options, std::span<const FlatTree> arguments,
                          ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body) {
  const Tensors inputs = inputs_of("jacrev", options, arguments, differentiated);
  FlatTree value;
  const auto reverse_call = record("jacrev", arguments, differentiated, [&] {
    const ResultTrees result = body();
    value = result.value;
    return result;
  });
  check_outputs("jacrev", value, inputs);

  TensorList blocks;
  for (size_t leaf = 0; leaf < value.size(); ++leaf) {
    const Tensor& output = value[leaf];
    const auto row = [&](const Tensor& index) {
      const TensorList gradients = pull_back_one(*reverse_call, leaf, basis_vector(output, 0, index));
      return Tensors(gradients.begin(), gradients.end());
    };
    const Tensors rows = real_count(output) == 1
                             ? row(zeros({}, kInt64))
                             : vmap(row, {.chunk_size = options.chunk_size})(arange(real_count(output), kInt64));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor block = reshape(rows[i], joined(real_shape(output), inputs[i].shape()));
      blocks.push_back(is_complex(output.dtype()) ? view_as_complex(movedim(block, output.dim(), -1)) : block);
    }
  }
  return blocks;
}

TensorList blocks_by_columns(const JacobianOptions& options, std::span<const FlatTree> arguments,
                             ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body) {
  const Tensors inputs = inputs_of("jacfwd", options, arguments, differentiated);
  std::vector<int64_t> starts = {0};
  for (const Tensor& input : inputs) starts.push_back(starts.back() + real_count(input));
  std::vector<std::pair<Tensor*, Tensor>> unwrapped;
  for (const FlatTree& argument : arguments) {
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) unwrapped.emplace_back(&argument[leaf], argument[leaf]);
  }

  // The value and the aux do not depend on the tangents, so they stay valid outside this vmap.
  FlatTree value;
  const auto column = [&](const Tensor& index) {
    for (const auto& [leaf, original] : unwrapped) *leaf = original;
    Tensors tangents(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) tangents[i] = basis_vector(inputs[i], starts[i], index);
    const TensorList slopes = run_jvp("jacfwd", arguments, differentiated, FlatTree::of(tangents), [&] {
      const ResultTrees result = body();
      value = result.value;
      return result;
    });
    return Tensors(slopes.begin(), slopes.end());
  };
  const auto over_columns = [&](std::span<const FlatTree> indices, absl::FunctionRef<WholeTree(bool)> chunk) {
    run_vmap({.out_dims = -1, .chunk_size = options.chunk_size}, indices, /*returns_tuple=*/false, chunk,
             Draws::kAsOutside);
  };
  const Tensors columns = call_under(over_columns, column, arange(starts.back(), kInt64));
  check_outputs("jacfwd", value, inputs);

  TensorList blocks;
  for (const Tensor& all : columns) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor flat = narrow(all, -1, starts[i], real_count(inputs[i]));
      const DType dtype = inputs[i].dtype();
      const Tensor block = reshape(flat, with_dims(flat.shape(), flat.dim() - 1, real_shape(inputs[i])));
      blocks.push_back(
          from_pairs_for(dtype, block.to(is_complex(all.dtype()) ? complex_dtype(dtype) : real_dtype(dtype))));
    }
  }
  return blocks;
}

}  // namespace lamina::internal
