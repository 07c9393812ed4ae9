#include <lamina/tensor/core/zero_policy.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/strong_zeros.h>

namespace lamina::internal {

void run_with_strong_zeros(std::span<const FlatTree> /*arguments*/, absl::FunctionRef<FlatTree()> body) {
  const NestedCall nested("strong_zeros");
  const ZeroPolicy policy(/*are_strong=*/true);
  body();
}

}  // namespace lamina::internal
