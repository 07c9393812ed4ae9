#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/distributed/collectives.h>

#include <span>
#include <utility>

namespace lamina {
namespace internal {

void shard_leaves(const FlatTree& batch, const mpi::Communicator& communicator);
void run_data_parallel(const mpi::Communicator& communicator, std::span<const FlatTree> arguments,
                       absl::FunctionRef<FlatTree()> body);

template <class F>
class DataParallel {
 public:
  DataParallel(F f, const mpi::Communicator& communicator) : f_(std::move(f)), communicator_(communicator) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    if constexpr (sizeof...(Args) < 2) {
      static_assert(kNever<F>, "lamina: data_parallel takes what the ranks share, and then the batch.");
      return Refused();
    } else if constexpr (!can_transform<F, Args...>()) {
      return Refused();
    } else {
      static_assert(contains_tensor<ResultFor<F, Args...>>(),
                    "lamina: the function of data_parallel must return tensors, which are summed over the ranks.");
      const auto run = [this](std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
        run_data_parallel(communicator_, arguments, body);
      };
      return call_under(run, f_, std::forward<Args>(args)...);
    }
  }

 private:
  mutable F f_;
  mpi::Communicator communicator_;
};

}  // namespace internal

namespace mpi {

/// This rank's examples of a batch whose tensors hold them along dim 0. Shards are consecutive, differ in size by at
/// most one, and can be empty. Nothing is copied or sent.
template <class T>
[[nodiscard]] T shard(T batch, const Communicator& communicator = {}) {
  internal::shard_leaves(internal::leaves_for_ranks(batch), communicator);
  return batch;
}

/// Spreads `f(shared, batch...)`, which returns a tree of sums over the examples, across the ranks. All ranks pass the
/// same arguments. Each calls `f` on its `shard`, and gets the total.
///
/// It stands for `f` as one process would run it, so `grad(data_parallel(f))` and `data_parallel(grad(f))` both give
/// `grad(f)`. Random operations without a key draw other numbers on each rank.
template <class F>
auto data_parallel(F f, const Communicator& communicator = {}) {
  return internal::DataParallel<F>(std::move(f), communicator);
}

}  // namespace mpi
}  // namespace lamina
