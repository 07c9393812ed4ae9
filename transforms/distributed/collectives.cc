#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/distributed/collectives.h>
#include <lamina/transforms/distributed/description.h>
#include <lamina/transforms/distributed/exchange_rules.h>

namespace lamina::internal {
namespace {

using enum Exchange::Kind;

void exchange_leaves(const char* name, const Exchange& exchange, const FlatTree& tree) {
  const Call call(name);
  const int size = exchange.communicator.size();
  Tensors leaves;
  check_together(exchange.communicator, [&] {
    if (exchange.root < 0 || exchange.root >= size)
      fail(Cause::kOutOfRange, "the root must be a rank from 0 to ", size - 1, ", but is ", exchange.root, ".");
    leaves = tree.usable_leaves("the tree");
  });
  Intent intent = {absl::StrCat("a call of ", name), absl::StrCat("root ", exchange.root)};
  describe_leaves(tree, intent);
  leaves = apply_exchange(name, exchange, std::move(intent), std::move(leaves));
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) tree[leaf] = std::move(leaves[leaf]);
}

}  // namespace

void all_reduce_leaves(const FlatTree& tree, const mpi::Communicator& communicator) {
  exchange_leaves("mpi::all_reduce", {kAllReduce, communicator}, tree);
}

void all_gather_leaves(const FlatTree& tree, const mpi::Communicator& communicator) {
  exchange_leaves("mpi::all_gather", {kAllGather, communicator}, tree);
}

void broadcast_leaves(const FlatTree& tree, int root, const mpi::Communicator& communicator) {
  exchange_leaves("mpi::broadcast", {kBroadcast, communicator, root}, tree);
}

}  // namespace lamina::internal
