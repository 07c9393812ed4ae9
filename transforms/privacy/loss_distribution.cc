// With the clipping norm as the unit, an output is N(0, σ²) without the example. With it, that is mixed with N(1, σ²),
// whose share is the sampling rate. The loss grows with the output.
#include <lamina/transforms/privacy/loss_distribution.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace lamina::internal {
namespace {

/// The probabilities of some outputs.
struct Chances {
  double with_example;
  double without_example;
};

class SampledGaussian {
 public:
  explicit SampledGaussian(const privacy::Steps& step) : sigma_(step.noise_multiplier), rate_(step.sampling_rate) {}

  /// The least and the greatest loss of a removal, within `reach` standard deviations.
  std::pair<double, double> losses_within(double reach) const {
    return {loss_at(-reach * sigma_), loss_at(1 + reach * sigma_)};
  }

  double output_at(double loss) const {
    if (rate_ == 1) return sigma_ * sigma_ * loss + 0.5;
    const double odds = loss > 1 ? loss + std::log1p((rate_ - 1) * std::exp(-loss)) - std::log(rate_)
                                 : std::log1p(std::max(std::expm1(loss) / rate_, -1.0));
    return sigma_ * sigma_ * odds + 0.5;
  }

  Chances between(double low, double high) const {
    const double without = normal_between(low / sigma_, high / sigma_);
    return {(1 - rate_) * without + rate_ * normal_between((low - 1) / sigma_, (high - 1) / sigma_), without};
  }

 private:
  double loss_at(double output) const {
    const double odds = (output - 0.5) / (sigma_ * sigma_);
    if (rate_ == 1) return odds;
    return odds > 1 ? odds + std::log(rate_ + (1 - rate_) * std::exp(-odds)) : std::log1p(rate_ * std::expm1(odds));
  }

  /// It measures from the nearer tail, where that keeps its digits.
  static double normal_between(double low, double high) {
    if (low < -high) return normal_between(-high, -low);
    return std::max(std::erfc(low / std::numbers::sqrt2) - std::erfc(high / std::numbers::sqrt2), 0.0) / 2;
  }

  double sigma_;
  double rate_;
};

}  // namespace

double LossDistribution::width_for(const privacy::Steps& step, double reach) {
  const auto [least, greatest] = SampledGaussian(step).losses_within(reach);
  return greatest - least;
}

// The mass between two points of the grid is shared between them so that it keeps its probability under both data sets.
// That is exact for an epsilon on the grid, and errs on the safe side between (Doroshenko et al., "Connect the dots").
LossDistribution::LossDistribution(const privacy::Steps& step, Neighbour neighbour, double spacing, double reach)
    : spacing(spacing) {
  const SampledGaussian mechanism(step);
  const bool is_removal = neighbour == Neighbour::kRemoved;
  const auto [least, greatest] = mechanism.losses_within(reach);
  first = std::llround(std::floor((is_removal ? least : -greatest) / spacing));
  const int64_t last = std::llround(std::ceil((is_removal ? greatest : -least) / spacing));
  masses.resize(last - first + 1);

  // These give the chances that the loss lies between two values: under the data set at hand, and under the other.
  const auto output_at = [&](double value) { return mechanism.output_at(is_removal ? value : -value); };
  const auto chances = [&](double from, double to) {
    const auto [with, without] = is_removal ? mechanism.between(from, to) : mechanism.between(to, from);
    return is_removal ? std::pair(with, without) : std::pair(without, with);
  };
  const double beyond = is_removal ? INFINITY : -INFINITY;
  const double gap = -std::expm1(-spacing);
  double from = output_at(loss(0));
  masses[0] = from == -beyond ? 0 : chances(-beyond, from).first;
  for (int64_t i = 0; i < last - first; ++i) {
    const double to = output_at(loss(i + 1));
    const auto [own, other] = from == to ? std::pair(0.0, 0.0) : chances(from, to);
    const double upper_share = std::clamp((own - std::exp(std::log(other) + loss(i))) / gap, 0.0, own);
    masses[i] += own - upper_share;
    masses[i + 1] = upper_share;
    from = to;
  }
  infinite_mass = from == beyond ? 0 : chances(from, beyond).first;
}

double LossDistribution::cumulant(double tilt) const {
  const auto has_mass = [](double mass) { return mass > 0; };
  const int64_t lowest = std::ranges::find_if(masses, has_mass) - masses.begin();
  const int64_t highest = masses.rend() - std::find_if(masses.rbegin(), masses.rend(), has_mass) - 1;
  // Horner's rule, towards the end at which the factor is largest, so that nothing overflows.
  const double factor = std::exp(-std::abs(tilt) * spacing);
  double total = 0;
  for (int64_t i = 0; i <= highest - lowest; ++i) total = total * factor + masses[tilt > 0 ? lowest + i : highest - i];
  return std::log(total) + tilt * loss(tilt > 0 ? highest : lowest);
}

}  // namespace lamina::internal
