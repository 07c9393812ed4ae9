#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/distributed/data_parallel.h>
#include <lamina/transforms/distributed/description.h>
#include <lamina/transforms/distributed/exchange_rules.h>
#include <lamina/transforms/distributed/shard_level.h>
#include <lamina/transforms/distributed/tracking.h>
#include <lamina/transforms/tree/leaf_checks.h>

#include <algorithm>

namespace lamina::internal {
namespace {

using enum Exchange::Kind;

constexpr const char* kName = "mpi::data_parallel";

/// Checks the arguments, and gives the number of examples in those after the first.
int64_t batch_size(std::span<const FlatTree> arguments) {
  std::optional<int64_t> size;
  for (int position = 0; position < std::ssize(arguments); ++position) {
    const FlatTree& argument = arguments[position];
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
      const Tensor& x = argument[leaf] = argument.usable_leaf(leaf, "argument", position);
      if (position == 0) continue;
      const auto name = [&] { return argument.name_leaf(name_of("argument", position), leaf); };
      if (x.dim() == 0) fail(name(), " has no dim 0 to shard. Pass what the ranks share in the first argument.");
      if (size && x.size(0) != *size) fail(name(), " has ", x.size(0), " examples, but the batch has ", *size, ".");
      size = x.size(0);
    }
  }
  if (!size) fail("the arguments after the first hold no tensor, so there is no batch to shard.");
  return *size;
}

void keep_own_shard(const FlatTree& batch, int64_t size, const mpi::Communicator& communicator) {
  const int64_t ranks = communicator.size();
  const auto start_of = [&](int64_t rank) { return rank * (size / ranks) + std::min(rank, size % ranks); };
  const int64_t start = start_of(communicator.rank());
  const int64_t length = start_of(communicator.rank() + 1) - start;
  for (size_t leaf = 0; leaf < batch.size(); ++leaf) batch[leaf] = narrow(batch[leaf], 0, start, length);
}

Leaves leaves_of(std::span<const FlatTree> trees) {
  Leaves leaves;
  for (const FlatTree& tree : trees) {
    for (size_t leaf = 0; leaf < tree.size(); ++leaf) leaves.push_back(&tree[leaf]);
  }
  return leaves;
}

void exchange_in_place(const Exchange& exchange, Intent intent, const Leaves& leaves) {
  Tensors tensors;
  for (const Tensor* leaf : leaves) tensors.push_back(*leaf);
  tensors = apply_exchange(kName, exchange, std::move(intent), std::move(tensors));
  for (size_t i = 0; i < leaves.size(); ++i) *leaves[i] = std::move(tensors[i]);
}

/// Makes a backward pass add up the ranks' gradients of the arguments. Gives an empty tensor that depends on them: sent
/// along with the result, it keeps in that pass even a rank whose result is a constant, as an empty shard's may be.
Tensor fan_out(const mpi::Communicator& communicator, const Intent& intent, std::span<const FlatTree> arguments) {
  Tensor tie = zeros({0});
  Leaves followed = {&tie};
  for (Tensor* leaf : leaves_of(arguments)) {
    if (may_have_derivative(*leaf)) followed.push_back(leaf);
  }
  if (followed.size() > 1) exchange_in_place({kFanOut, communicator}, intent, followed);
  return tie;
}

FlatTree run_on_shard(int rank, std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body,
                      Intent& intent) {
  const Running<ShardLevel> level(kName, rank);
  for (Tensor* leaf : leaves_of(arguments)) *leaf = level->wrap(std::move(*leaf));
  FlatTree result = [&] {
    const auto unnamed = Call::pause();
    return body();
  }();
  for (size_t leaf = 0; leaf < result.size(); ++leaf)
    result[leaf] = level->unwrap(result.usable_leaf(leaf, "the result"));
  // Otherwise the ranks' generators would drift apart, and with them the next batches.
  intent.emplace_back(level->has_drawn() ? "drawn random numbers" : "drawn no random numbers");
  return result;
}

}  // namespace

void shard_leaves(const FlatTree& batch, const mpi::Communicator& communicator) {
  const Call call("mpi::shard");
  keep_own_shard(batch, common_size(batch, 0), communicator);
}

void run_data_parallel(const mpi::Communicator& communicator, std::span<const FlatTree> arguments,
                       absl::FunctionRef<FlatTree()> body) {
  const Call call(kName);
  const int rank = communicator.rank();
  int64_t size = 0;
  check_together(communicator, [&] { size = batch_size(arguments); });
  Intent intent = {absl::StrCat("a call of ", kName), absl::StrCat("a batch of ", size, " examples")};
  Tensor tie = fan_out(communicator, intent, arguments);
  for (const FlatTree& batch : arguments.subspan(1)) keep_own_shard(batch, size, communicator);

  const FlatTree result = run_on_shard(rank, arguments, body, intent);
  describe_leaves(result, intent);
  Leaves parts = leaves_of({&result, 1});
  parts.push_back(&tie);
  exchange_in_place({kFanIn, communicator}, std::move(intent), parts);
}

}  // namespace lamina::internal
