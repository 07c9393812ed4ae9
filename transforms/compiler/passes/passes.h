#pragma once

#include <lamina/tensor/graph/effects.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/tuning.h>

// Each pass keeps a graph's inputs, the values of its outputs up to rounding, and its errors.
namespace lamina::internal {

/// Drops nodes whose results are not used. Of one that could fail, the part that fails is kept.
void remove_dead_code(Graph& graph);

/// `fold_constants`, `simplify` and `remove_dead_code`.
void tidy(Graph& graph);

/// Computes small results of constants, and views of any.
void fold_constants(Graph& graph);

/// Merges views, leaves broadcasting to the operations that do it anyway, and drops operations that change nothing.
void simplify(Graph& graph);

/// `Detach` does nothing to values. It stays until repeated nodes have been merged for the last time, since it is what
/// tells the first run of a `checkpoint` from the second.
void remove_detaches(Graph& graph);

/// Puts the bodies of calls, composites and custom operations in their place, since no transform will need them now.
/// Complex inputs and outputs become real pairs, and no later pass meets arithmetic on complex values.
Graph lower(const Program& program);

/// Moves constants into branches and loops, and out of loops what is the same at every step or can be summed after the
/// last. It drops the carries and results that nothing needs.
void optimize_across_bodies(Graph& graph, Tuning tuning);

/// Takes the large products that come out of a branch from its factors outside it, where the algebra can see them.
void expose_factors_of_branches(Graph& graph, Tuning tuning);

/// Turns a long sum of like products, as the gradient of a weight in a loop is, into one product of stacks.
void stack_repeated_products(Graph& graph);

/// Works on the pieces of a concatenation of large products, so that `reorder_contractions` can see them.
void split_concatenations(Graph& graph, Tuning tuning);

/// Computes sums over large products from their factors, where that is cheaper than making the products.
void reorder_contractions(Graph& graph, Tuning tuning);

/// Spares the float64 copy of a large float32 tensor that is only multiplied by itself.
void widen_factors_in_blocks(Graph& graph, Tuning tuning);

/// Works on only the elements that a lookup, a minimum or a maximum has chosen, and in derivatives takes the others for
/// zero. If it `may_assume`, it counts on no ties, and throws `BrokenAssumption` where there are some.
void touch_only_chosen_elements(Graph& graph, Tuning tuning, bool may_assume);

/// Makes and uses per-sample gradients a few examples at a time, if they are large and nothing needs them whole.
void stream_large_gradients(Graph& graph, Tuning tuning);

/// The same for just those that are large even though they are sums over far larger products, as the gradients of
/// weights that make up another are. The algebra would spare the products, and still make these for the whole batch.
void stream_summed_gradients(Graph& graph, Tuning tuning);

/// Makes one step of machine code of each stretch of work that has no faster kernel, if the tuning asks for code.
void make_machine_code(Graph& graph, Tuning tuning);

/// Writes the norms of many short vectors as elementwise work and sums, which can be fused.
void spell_out_small_norms(Graph& graph, Tuning tuning);

/// Makes one scalar program of each chain of work on many small tensors, with their dims unrolled. If it
/// `may_assume`, it takes 0 x for 0, and throws `BrokenAssumption` where that does not hold.
void fuse_small_examples(Graph& graph, Tuning tuning, bool may_assume);

/// The same for each chain of elementwise operations, with its broadcasts and the reductions at its end.
void fuse_elementwise(Graph& graph, Tuning tuning);

/// The same for each chain of work on tensors that are all tiny.
void fuse_scalars(Graph& graph, Tuning tuning);

/// Orders the nodes so that large values are reduced, and so freed, as soon as they can be.
void plan_memory(Graph& graph);

/// Gives each thread whole chains of per-example work, a few examples at a time.
void run_examples_in_chunks(Graph& graph, Tuning tuning);

}  // namespace lamina::internal
