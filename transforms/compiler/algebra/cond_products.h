#pragma once

#include <lamina/tensor/graph/graph.h>
#include <lamina/transforms/compiler/tuning.h>

namespace lamina::internal {

/// Makes each `Cond` in a derivative give the factors of its large products, which are then multiplied after it.
void lift_products_out_of_conds(Graph& graph, Tuning tuning);

}  // namespace lamina::internal
