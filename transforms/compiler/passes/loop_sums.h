#pragma once

#include <lamina/tensor/graph/graph.h>
#include <lamina/transforms/compiler/tuning.h>

namespace lamina::internal {

/// Appends the `Scan` of `node` to `graph`. Where a carry only adds up large terms that come from small factors, as the
/// gradient of a weight or a table does, the scan gives the factors instead, and one product or scatter follows it.
/// The same goes for outputs that are such products, as the gradients of stacked layers are.
void append_with_sums_after(Graph& graph, Node node, Tuning tuning);

}  // namespace lamina::internal
