#pragma once

#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/tracer.h>
#include <lamina/transforms/compiler/print.h>
#include <lamina/transforms/compiler/tuning.h>

#include <chrono>
#include <span>
#include <vector>

namespace lamina::internal {

/// The graphs of one call of `compile`, of which there are several if it needed values on the way.
struct Report {
  std::vector<ShownGraph> recorded;
  std::vector<ShownGraph> optimized;
  std::chrono::duration<double> time{};
};

/// The tracer of `compile`. It lies beneath all other levels, so it sees only primitives on plain tensors, whichever
/// transforms are inside or outside it. It puts them off, and when values are needed computes those that are still
/// held.
class Recorder final : public Tracer {
 public:
  Recorder(Tuning tuning, Report* report) : Tracer("compile", Role::kBeneath), tuning_(tuning), report_(report) {}

  /// The one that an operation here would reach before any `Stager`, or null.
  static Recorder* current();

  Tuning tuning() const { return tuning_; }

  /// `x`, marked so that neither it nor what is computed from it can be read.
  Tensor as_argument(Tensor x);

  /// Computes all that has been put off.
  void catch_up() { compute_pending(/*is_last=*/true, nullptr); }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  void compute(const TracedTensor& x) override { compute_pending(/*is_last=*/false, &x); }
  void check_readable(const TracedTensor& x) override;
  void notice_write() override { compute_pending(/*is_last=*/false, nullptr); }
  void notice_ended(const Wrapper& wrapper) const override;
  void finish() noexcept override;

 private:
  /// With a `goal`, large products that it does not need may stay pending.
  void compute_pending(bool is_last, const TracedTensor* goal);
  Tensors run(Graph graph, Tensors inputs, bool is_planned);
  bool is_quicker_at_once(Primitive primitive, std::span<const Tensor> operands) const;
  TensorList compute_now(Primitive primitive, std::span<Tensor> operands);

  Tuning tuning_;
  Report* report_;
  mutable Tensors computed_earlier_;  // Results of earlier calls, which are held so as not to pass for literals.
  int64_t elements_ = 0;              // In the results of the pending nodes.
  int postponements_ = 0;
  bool works_at_once_ = false;  // Whether the last graph was too fine for a plan to pay.
  bool marks_results_ = false;
  bool allows_reading_ = false;  // As the kernel of a custom operation must.
};

}  // namespace lamina::internal
