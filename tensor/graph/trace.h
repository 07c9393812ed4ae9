#pragma once

#include <lamina/tensor/graph/program.h>

#include <absl/functional/function_ref.h>

namespace lamina::internal {

/// One run of a function, which can be repeated without the function. It holds the branches that this run took, and
/// none of its checks or prints.
struct Trace {
  Subgraph program;
  /// The arguments, and then whatever the function captured.
  Tensors inputs;
  /// What it returned, as constants to every derivative.
  Tensors results;
};

/// Records `f` and computes it too, so that it can read values. No outer level follows its derivatives or saves its
/// values. Under a derivative, the arguments count as differentiated.
Trace trace(const char* name, const Tensors& arguments, absl::FunctionRef<Tensors(const Tensors&)> f);

/// The same without a record, so that memory does not grow however long `f` runs.
Tensor without_derivatives(const char* name, absl::FunctionRef<Tensor()> f);

/// Whether a level of reverse or forward mode is running, or may be applied later.
bool is_differentiating();

}  // namespace lamina::internal
