#pragma once

#include <lamina/transforms/exported/json_parts.h>

namespace lamina::internal::exported {

/// It throws, with all their names, if lamina lacks any of the graph's operations.
Block read_graph(const Json& graph, const LoadOptions& options);

}  // namespace lamina::internal::exported
