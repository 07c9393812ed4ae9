#pragma once

#include <memory>

// The primitives that are computed by others. They are defined in tensor/graph, and transformed in functorch/bodies.
namespace lamina::internal {

class Program;
class Rules;
class Step;
struct CompositeFunction;

/// The body of a primitive. It captures nothing: all that can change comes in as an operand.
using Subgraph = std::shared_ptr<const Program>;

/// `body(operands)`.
struct Jit {
  Subgraph body;
};

// A predicate is a bool, or one for each example of a batch, and then holds if any of them does. A body under such a
// predicate works on all examples, but what it gives for an idle one is either unused or that example's carry.

/// (predicate, operands...): one of the bodies, applied to the operands.
struct Cond {
  Subgraph on_true;
  Subgraph on_false;
};

/// (carries..., sequences..., constants...). The body takes a row of each sequence in its place, and gives the next
/// carries and then any outputs. The results are the last carries, and the outputs stacked.
struct Scan {
  Subgraph body;
  int carries;
  int sequences;
  int64_t length;
  bool reverse = false;
};

/// (carries..., constants...). The body gives the next carries, for as long as the first of them, a predicate, holds.
struct While {
  Subgraph body;
  int carries;
};

/// A function of lamina's own that is run only once every transform has been applied to it.
struct Composite {
  std::shared_ptr<const CompositeFunction> function;
};

/// An operation that brings its own rules: a user's, a checkpoint, a root or a collective.
struct CustomRule {
  std::shared_ptr<const Rules> rules;
};

/// Work that the optimiser has put together. No transform ever sees it.
struct RunStep {
  std::shared_ptr<const Step> step;
};

}  // namespace lamina::internal
