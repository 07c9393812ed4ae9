#include "accountant.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace dp_sgd {

// With q the sampling rate, the divergence is log(Σ_k C(order, k) (1 - q)^(order - k) q^k e^((k² - k) / 2σ²)) over
// order - 1. The terms overflow, so they are held as logarithms.
double renyi_divergence(const Mechanism& mechanism, int order) {
  const double q = mechanism.sampling_rate;
  const double variance = mechanism.noise_multiplier * mechanism.noise_multiplier;
  if (q == 0) return 0;
  if (q == 1) return order / (2 * variance);
  std::vector<double> terms;
  double log_binomial = 0;
  for (int k = 0; k <= order; ++k) {
    if (k > 0) log_binomial += std::log(order - k + 1) - std::log(k);
    terms.push_back(log_binomial + (order - k) * std::log1p(-q) + k * std::log(q) + k * (k - 1) / (2 * variance));
  }
  const double largest = std::ranges::max(terms);
  double total = 0;
  for (const double term : terms) total += std::exp(term - largest);
  return (largest + std::log(total)) / (order - 1);
}

Epsilon privacy_spent(const Mechanism& mechanism, int64_t steps, double delta) {
  Epsilon best = {HUGE_VAL, HUGE_VAL};
  for (int order = 2; order <= 64; ++order) {
    const double divergence = static_cast<double>(steps) * renyi_divergence(mechanism, order);
    const double classic = divergence - std::log(delta) / (order - 1);
    const double improved = classic + std::log1p(-1.0 / order) - std::log(order) / (order - 1);
    best = {std::min(best.classic, classic), std::min(best.improved, std::max(improved, 0.0))};
  }
  return best;
}

}  // namespace dp_sgd
