#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/graph/schedule.h>

#include <memory>

namespace lamina::internal {

/// One run of a function, which can be repeated without the function. It holds the branches that this run took.
struct Trace {
  std::shared_ptr<const Schedule> schedule;
  /// The arguments, and then whatever the function captured.
  Tensors inputs;
  /// What it returned, as constants to every derivative.
  Tensors results;
};

/// Runs `f` where no outer level follows its derivatives or saves its values. Under a derivative, the arguments
/// count as differentiated.
Trace trace(const char* name, const Tensors& arguments, absl::FunctionRef<Tensors(const Tensors&)> f);

/// The same without a record, so that memory does not grow however long `f` runs.
Tensor without_derivatives(const char* name, absl::FunctionRef<Tensor()> f);

/// Whether a level of reverse or forward mode is running.
bool is_differentiating();

}  // namespace lamina::internal
