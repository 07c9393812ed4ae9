#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/functorch/levels/examples.h>

#include <vector>

namespace lamina::internal {

/// Runs `body` for the examples at `positions` alone. These count row-major through the batches of `levels`.
///
/// Whatever `body` uses that can differ among those levels' examples, or whose derivative can, is cut down to a smaller
/// batch. So the other examples cause no work, no error and no NaN. What the results hold for them is unspecified.
Tensors run_for_examples(const char* name, const std::vector<VmapLevel*>& levels, const std::vector<int64_t>& positions,
                         absl::FunctionRef<Tensors()> body);

}  // namespace lamina::internal
