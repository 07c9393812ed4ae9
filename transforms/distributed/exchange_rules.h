#pragma once

#include <lamina/transforms/distributed/agreement.h>
#include <lamina/transforms/distributed/exchange.h>

namespace lamina::internal {

/// Applies `exchange`, for the call `name`, as a primitive that every transform can follow. The ranks must agree on
/// `intent`, whose first phrase names the call, and on all that transforms add to it.
Tensors apply_exchange(const char* name, const Exchange& exchange, Intent intent, Tensors operands);

}  // namespace lamina::internal
