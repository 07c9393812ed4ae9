#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/functorch/examples.h>

#include <array>
#include <vector>

namespace lamina::internal {

/// A bool for each example, which divides them in two.
class Predicate {
 public:
  /// Errors name `call`.
  Predicate(const char* call, const Tensor& pred);

  /// The 0-d tensor.
  const Tensor& value() const { return value_; }
  /// Whether there are values at all. On the meta device, both outcomes are possible.
  bool is_known() const { return known_; }
  /// Whether it can differ among examples, even if it does not this time.
  bool is_mapped() const { return !levels_.empty(); }
  /// Whether some example has this outcome.
  bool can_be(bool outcome) const { return !known_ || !positions_[outcome].empty(); }

  /// Runs `body` for just the examples with this outcome.
  Tensors run_where(bool outcome, absl::FunctionRef<Tensors()> body) const;

  /// Each example's own side.
  Tensor choose(const Tensor& if_true, const Tensor& if_false) const;

 private:
  const char* call_;
  Tensor value_;
  bool known_;
  std::vector<VmapLevel*> levels_;
  std::array<std::vector<int64_t>, 2> positions_;
};

}  // namespace lamina::internal
