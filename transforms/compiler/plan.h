#pragma once

#include <lamina/tensor/graph/program.h>
#include <lamina/transforms/compiler/tuning.h>

#include <memory>

namespace lamina::internal {

/// The passes, as the compiler of programs.
class Optimizer final : public Compiler {
 public:
  /// It lives for ever, so programs can point to it.
  static const Optimizer& with(Tuning tuning);

  explicit constexpr Optimizer(Tuning tuning) : tuning_(tuning) {}

  Tuning tuning() const { return tuning_; }
  std::unique_ptr<const Executable> optimize(const Program& program, Scope scope) const override;
  bool inlines(const Program& callee) const override;

 private:
  Tuning tuning_;
};

}  // namespace lamina::internal
