#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/functorch/levels/examples.h>

#include <array>
#include <optional>
#include <vector>

namespace lamina::internal {

/// `pred` as a 0-d bool. Errors name `call`.
Tensor checked_predicate(const char* call, const Tensor& pred);

/// A bool for each example, which divides them in two.
class Predicate {
 public:
  /// Errors name `call`.
  Predicate(const char* call, const Tensor& pred);

  /// The 0-d tensor.
  const Tensor& value() const { return value_; }
  /// Whether it can differ among examples, even if it does not this time.
  bool is_mapped() const { return !levels_.empty(); }
  /// Whether some example has this outcome.
  bool can_be(bool outcome) const { return !positions_[outcome].empty(); }

  /// The share of the examples for which it holds.
  double share() const {
    return static_cast<double>(positions_[1].size()) / static_cast<double>(positions_[0].size() + positions_[1].size());
  }

  /// Runs `body` for just the examples with this outcome.
  Tensors run_where(bool outcome, absl::FunctionRef<Tensors()> body) const;

  /// Each example's own side.
  Tensor choose(const Tensor& if_true, const Tensor& if_false) const;

 private:
  const char* call_;
  Tensor value_;
  std::vector<VmapLevel*> levels_;
  std::array<std::vector<int64_t>, 2> positions_;
};

/// Nothing if the branch has to be staged: `pred` has no value yet, or in a staged function it differs among examples.
std::optional<Predicate> known_predicate(const char* call, const Tensor& pred);

}  // namespace lamina::internal
