#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/vmap.h>

#include <vector>

namespace lamina::internal {
namespace {

/// A mapped tensor, and the leaf through which the function sees a chunk of it.
struct Input {
  Tensor* leaf;
  Tensor whole;
  int dim;
};

struct Inputs {
  SmallVector<Input, 4> mapped;
  int64_t size = 0;
};

Inputs find_inputs(const VmapOptions& options, std::span<const FlatTree> arguments) {
  const Call call("vmap");
  check_chunk_size(options.chunk_size);
  const LeafDims dims = DimResolver::for_arguments(options.in_dims, arguments);
  const auto name = [&](std::pair<int, size_t> place) {
    return arguments[place.first].name_leaf(name_of("argument", place.first), place.second);
  };
  Inputs inputs;
  std::pair<int, size_t> first;
  const std::optional<int>* next_dim = dims.begin();
  for (int argument = 0; argument < std::ssize(arguments); ++argument) {
    for (size_t leaf = 0; leaf < arguments[argument].size(); ++leaf) {
      const std::optional<int> dim = *next_dim++;
      if (!dim) continue;
      const Tensor x = arguments[argument].usable_leaf(leaf, "argument", argument);
      if (*dim < -x.dim() || *dim >= x.dim()) {
        fail(name({argument, leaf}), " has shape ", x.shape(), ", so it cannot be mapped along dim ", *dim,
             ". Use kUnmapped in in_dims for a shared argument.");
      }
      if (inputs.mapped.empty()) {
        inputs.size = x.size(*dim);
        first = {argument, leaf};
      } else if (x.size(*dim) != inputs.size) {
        fail(name(first), " has ", inputs.size, " examples along dim ", inputs.mapped[0].dim, ", but ",
             name({argument, leaf}), " has ", x.size(*dim), ". Use kUnmapped in in_dims for a shared argument.");
      }
      inputs.mapped.push_back({&arguments[argument][leaf], x, resolve_dim(*dim, x.dim())});
    }
  }
  if (inputs.mapped.empty()) fail("no tensor is mapped, so the number of examples is unknown.");
  return inputs;
}

/// Replaces each leaf of one chunk's result by its value outside the level, with the examples along its out dim.
void unwrap_result(const Running<VmapLevel>& level, int64_t size, const FlatTree& result, const LeafDims& dims) {
  for (size_t leaf = 0; leaf < result.size(); ++leaf) {
    Tensor& x = result[leaf] = result.usable_leaf(leaf, "the result");
    const int rank = x.dim() + 1;
    auto [value, batch_dim] = level->unwrap(std::move(x));
    const std::optional<int> dim = dims[leaf];
    if (!dim) {
      if (batch_dim)
        fail(result.name_leaf("the result", leaf), " differs from example to example, so it cannot be kUnmapped.");
      x = std::move(value);
      continue;
    }
    if (*dim < -rank || *dim >= rank) {
      fail("out_dims has ", *dim, " for ", result.name_leaf("the result", leaf), ", which will have ", rank, " dims.");
    }
    if (!batch_dim) value = expand(value, with_dim(value.shape(), 0, size));
    x = batch_dim.value_or(0) == *dim ? std::move(value) : movedim(value, batch_dim.value_or(0), *dim);
  }
}

}  // namespace

void check_chunk_size(std::optional<int64_t> chunk_size) {
  if (chunk_size && *chunk_size < 1) fail("chunk_size must be at least 1, but is ", *chunk_size, ".");
}

void run_vmap(const VmapOptions& options, std::span<const FlatTree> arguments, bool returns_tuple,
              absl::FunctionRef<WholeTree(bool last)> body, Draws draws) {
  const Inputs inputs = find_inputs(options, arguments);
  const int64_t chunk_size = options.chunk_size.value_or(inputs.size);
  std::optional<RandomBranch> stream;
  VmapLevel::RandomSource random{};
  if (draws == Draws::kAsOptionsSay) {
    stream.emplace();
    random.mode = options.randomness;
  }
  std::vector<std::vector<Tensor>> chunks;  // For each leaf of the result.

  Words plain_fields;
  for (int64_t first = 0;; first += chunk_size) {
    const int64_t size = std::min(chunk_size, inputs.size - first);
    const bool last = first + size == inputs.size;
    const Running<VmapLevel> level(first, size, random);
    for (const Input& input : inputs.mapped)
      *input.leaf = level->wrap(narrow(input.whole, input.dim, first, size), input.dim);
    const WholeTree whole = body(last);
    const FlatTree& result = whole.leaves;

    const Call call("vmap");
    const LeafDims dims = DimResolver::for_result(options.out_dims, result, returns_tuple);
    unwrap_result(level, size, result, dims);
    if (first == 0 && last) return;
    if (first > 0 && chunks.size() != result.size()) fail("the function returned a different tree for each chunk.");
    Spelling fields = whole.spelling(/*is_for_comparison=*/false);
    if (first > 0 && fields.words != plain_fields)
      fail("the chunks' results differ in a field that is not a tensor. Make it one.");
    plain_fields = std::move(fields.words);
    chunks.resize(result.size());
    for (size_t leaf = 0; leaf < result.size(); ++leaf) {
      const std::optional<int> dim = dims[leaf];
      if (!dim) continue;
      chunks[leaf].push_back(std::move(result[leaf]));
      if (last) result[leaf] = cat(std::exchange(chunks[leaf], {}), *dim);
    }
    if (last) return;
  }
}

}  // namespace lamina::internal
