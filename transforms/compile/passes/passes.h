#pragma once

#include <lamina/transforms/graph/graph.h>

// Each pass keeps a graph's inputs, the values of its outputs up to rounding, and its errors.
namespace lamina::internal {

/// Drops nodes whose results are not used. Of one that could fail, the part that fails is kept.
void remove_dead_code(Graph& graph);

/// Whether the node throws on some operands.
bool can_fail(const Graph& graph, const Node& node);

/// Computes small results of constants, and views of any.
void fold_constants(Graph& graph);

/// Merges views, leaves broadcasting to the operations that do it anyway, and drops operations that change nothing.
void simplify(Graph& graph);

/// `Detach` does nothing to values. It stays until repeated nodes have been merged for the last time, since it is what
/// tells the first run of a `checkpoint` from the second.
void remove_detaches(Graph& graph);

/// Turns a long sum of like products, as the gradient of a weight in a loop is, into one product of stacks.
void stack_repeated_products(Graph& graph);

/// Works on the pieces of a concatenation of large products, so that `reorder_contractions` can see them.
void split_concatenations(Graph& graph);

/// Computes sums over large products from their factors, where that is cheaper than making the products.
void reorder_contractions(Graph& graph);

/// Writes the norms of many short vectors as elementwise work and sums, which can be fused.
void spell_out_small_norms(Graph& graph);

/// Makes one tile program of each chain of work on many small tensors, with their dims unrolled.
void fuse_small_examples(Graph& graph);

/// The same for each chain of elementwise operations, with its broadcasts and the reductions at its end.
void fuse_elementwise(Graph& graph);

/// Orders the nodes so that large values are reduced, and so freed, as soon as they can be.
void plan_memory(Graph& graph);

/// Gives each thread whole chains of per-example work, a few examples at a time.
void run_examples_in_chunks(Graph& graph);

}  // namespace lamina::internal
