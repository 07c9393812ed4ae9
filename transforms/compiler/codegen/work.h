#pragma once

#include <lamina/tensor/graph/graph.h>

// Rough counts of scalar operations.
namespace lamina::internal::codegen {

/// Of the node if it were unrolled, or for a branch or loop, of the largest node or carry in it.
int64_t extent_of(const Graph& graph, const Node& node);

/// Of one run, with every step of every loop.
double work_of(const Graph& graph, const Node& node);
double work_of(const Graph& graph);

/// Of the code for a graph whose nodes are unrolled up to `limit`.
int64_t length_of(const Graph& graph, int64_t limit);

/// How many steps a `While` is taken to make.
inline constexpr int64_t kUsualSteps = 64;

bool is_control_flow(const Node& node);

/// Whether the last two dims of its operands are matrices.
bool is_matrix_algebra(const Node& node);

/// The primitive of a node that only puts zeros before and after one operand, and otherwise null.
const Assemble* padding_of(const Node& node);

}  // namespace lamina::internal::codegen
