#pragma once

#include <lamina/tensor/backend/scalar_program.h>
#include <lamina/transforms/compiler/passes/groups.h>

#include <optional>

// From nodes to a scalar program. A tensor's long dims are the program's domain, and its short ones are unrolled.
namespace lamina::internal {

/// How a node lies over a domain.
struct Placement {
  Shape domain;
  /// For each dim of each operand, and of the result, its axis or `kUnrolled`.
  std::vector<Dims> operand_axes;
  Dims result_axes;
  /// Whether it reduces over axes, so that nothing in the same program can use its result.
  bool is_final = false;
};

/// Nothing if the node cannot be part of a program that unrolls dims up to `limit`.
std::optional<Placement> place(const Graph& graph, const Node& node, int limit);

struct Unrolled {
  backend::ScalarProgram program;
  ValueIds inputs;
};

Unrolled unroll(const Graph& graph, const Group& group, const std::vector<std::optional<Placement>>& placements,
                const std::vector<bool>& drops_zeros);

}  // namespace lamina::internal
