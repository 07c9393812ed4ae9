#pragma once

#include <cstdint>

namespace dp_sgd {

/// A step that takes each example with probability `sampling_rate`, sums their clipped gradients, and adds Gaussian
/// noise of `noise_multiplier` times the clip norm.
struct Mechanism {
  double sampling_rate;
  double noise_multiplier;
};

/// The Rényi divergence, of an integer `order` above 1, that one step allows between data sets one example apart.
double renyi_divergence(const Mechanism& mechanism, int order);

/// Two bounds on the same loss of privacy, each the best over the orders 2 to 64.
struct Epsilon {
  double classic;   ///< The least of divergence + log(1 / delta) / (order - 1).
  double improved;  ///< By a tighter conversion from the same divergences.
};

/// The epsilon for which `steps` steps together are (epsilon, `delta`)-differentially private.
Epsilon privacy_spent(const Mechanism& mechanism, int64_t steps, double delta);

}  // namespace dp_sgd
