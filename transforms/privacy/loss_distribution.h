#pragma once

#include <lamina/transforms/privacy/accounting.h>

#include <cstdint>
#include <vector>

namespace lamina::internal {

/// How the other data set differs from the one that gave the output: it lacks the example, or has it in addition.
enum class Neighbour : uint8_t { kRemoved, kAdded };

/// The distribution of one step's privacy loss, which is the logarithm of how much likelier its output is under one
/// data set than under the other. It lies on a grid, and is never more private than the true one.
struct LossDistribution {
  /// Outputs beyond `reach` standard deviations are taken to give everything away.
  LossDistribution(const privacy::Steps& step, Neighbour neighbour, double spacing, double reach);

  /// The distance between the least and the greatest loss that it would hold.
  static double width_for(const privacy::Steps& step, double reach);

  double loss(int64_t index) const { return static_cast<double>(first + index) * spacing; }

  /// The logarithm of the mean of exp(`tilt` times the finite loss).
  double cumulant(double tilt) const;

  double spacing;
  int64_t first;  ///< The multiple of `spacing` that has the first mass.
  std::vector<double> masses;
  double infinite_mass = 0;
};

}  // namespace lamina::internal
