#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/compiler/tuning.h>

#include <absl/functional/function_ref.h>
#include <span>

namespace lamina::internal {

/// Finds the steps of a loop under `compile` that are one and the same program.
///
/// The user's function is still called for every step, since nothing else could show that it reads no C++ state which
/// changes. But a step that repeats the one before is only compared with it, which is quicker than recording it.
class RepeatedSteps {
 public:
  struct TracedStep {
    Subgraph body;  ///< Takes the arguments, and then the captures.
    Tensors captures;
  };

  enum class Verdict : uint8_t {
    kRepeated,  ///< The step is `last()`, as the one before was.
    kChanged,   ///< It is `last()`, which is new.
    kComputed,  ///< It needed values, so it has been run.
  };

  explicit RepeatedSteps(const char* name);

  /// False outside `compile`, and once the steps have shown that they do not repeat.
  bool are_worth_tracing() const { return chances_ > 0; }

  const TracedStep& last() const { return last_; }

  /// Calls `f` on stand-ins of these types. If it needs values after all, as to branch or to store a tensor, it gets
  /// them from `arguments`, and what it returns goes to `results`.
  Verdict trace(std::span<const TensorType> types, absl::FunctionRef<Tensors()> arguments, StagedFunction f,
                Tensors& results);

 private:
  const char* name_;
  Tuning tuning_;
  int chances_ = 0;
  TracedStep last_;
};

}  // namespace lamina::internal
