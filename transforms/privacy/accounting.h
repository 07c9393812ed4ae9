#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <limits>
#include <vector>

// The privacy that steps of DP-SGD spend. A step takes each example with probability `sampling_rate`, sums their
// clipped gradients, and adds Gaussian noise of `noise_multiplier` times the clipping norm. The guarantee is between
// data sets that differ by adding or removing one example.
namespace lamina {
namespace internal {

/// The default of a setting that must be given.
inline constexpr double kUnset = std::numeric_limits<double>::quiet_NaN();

}  // namespace internal

namespace privacy {

struct EpsilonOptions {
  double noise_multiplier = internal::kUnset;
  double sampling_rate = internal::kUnset;
  int64_t steps = -1;
  double delta = internal::kUnset;
};

/// A close upper bound on the least epsilon for which the steps together are (epsilon, delta)-differentially private.
double epsilon(const EpsilonOptions& options);

struct NoiseMultiplierOptions {
  double epsilon = internal::kUnset;
  double sampling_rate = internal::kUnset;
  int64_t steps = -1;
  double delta = internal::kUnset;
};

/// About the least noise with which the steps keep within `epsilon`.
double noise_multiplier(const NoiseMultiplierOptions& options);

/// Some steps with the same settings.
struct Steps {
  double noise_multiplier = internal::kUnset;
  double sampling_rate = internal::kUnset;
  int64_t count = 1;
  LAMINA_FIELDS(noise_multiplier, sampling_rate, count);
};

/// The most privacy that may be spent. An `epsilon` of INFINITY sets no limit.
struct Budget {
  double epsilon = internal::kUnset;
  double delta = internal::kUnset;
  LAMINA_FIELDS(epsilon, delta);
};

/// The record of what has been spent of a budget. As a field of a tree, it is saved and loaded with that.
class Accountant {
 public:
  explicit Accountant(const Budget& budget);

  /// Records the steps. If they would overrun the budget, it throws and records nothing.
  void charge(const Steps& steps);
  bool can_afford(const Steps& steps) const;

  /// Of all the steps so far, at the budget's delta.
  double epsilon() const;
  int64_t steps() const;
  const Budget& budget() const { return budget_; }

 private:
  /// The fields may have come from a file.
  void check_intact() const;
  bool is_cleared(const Steps& steps) const;
  bool fits(const Steps& steps) const;
  /// The most steps like `next`, up to about as many as have been taken, that fit. It is 0 if `next` itself does not.
  Steps look_ahead(const Steps& next) const;

  Budget budget_;
  std::vector<Steps> history_;
  Steps cleared_{1, 0, 0};  // Further steps that are known to fit, so that most steps need no computation.
  Tensor steps_;            // Unlike a plain field, a tensor cannot be missing from a file without an error.
  LAMINA_FIELDS(budget_, history_, cleared_, steps_);
};

}  // namespace privacy
}  // namespace lamina
