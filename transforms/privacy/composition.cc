// The losses of steps add up, so their distributions are convolved, by FFT. An FFT keeps only about 16 digits of the
// largest mass, and delta lies in the far tail. So each mass is first multiplied by exp(tilt × loss), which brings that
// tail to the middle, and which is undone afterwards. Whatever is cut off or rounded is added to delta.
#include <absl/functional/function_ref.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/fft/fft.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/transforms/privacy/composition.h>
#include <lamina/transforms/privacy/loss_distribution.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace lamina::internal {
namespace {

using privacy::Steps;
using Spectrum = std::vector<std::complex<double>>;

constexpr double kMostPoints = 1 << 20;
constexpr double kMassCutOff = 1e-15;  // Of the tilted distribution, at each end.

/// A tilt at which `f` is about least, if it falls and then rises.
double best_tilt(absl::FunctionRef<double(double)> f) {
  double low = std::log(1e-9);
  double high = std::log(1e9);
  while (high - low > 0.05) {
    const double third = (high - low) / 3;
    if (f(std::exp(low + third)) <= f(std::exp(high - third))) {
      high -= third;
    } else {
      low += third;
    }
  }
  return std::exp(low);
}

/// The total loss of all steps, on one grid.
class TotalLoss {
 public:
  TotalLoss(const std::vector<Steps>& history, Neighbour neighbour, double spacing, double reach, double delta,
            double share_of_tilt)
      : spacing_(spacing) {
    for (const Steps& steps : history)
      parts_.push_back({{steps, neighbour, spacing, reach}, static_cast<double>(steps.count)});
    for (const Part& part : parts_) infinite_mass_ += part.count * part.one.infinite_mass;
    const auto by_chernoff = [&](double tilt) { return (cumulant(tilt) - std::log(delta - infinite_mass_)) / tilt; };
    const double full_tilt = best_tilt(by_chernoff);
    chernoff_epsilon_ = std::max(by_chernoff(full_tilt), 0.0);
    tilt_ = share_of_tilt * full_tilt;
    cumulant_ = cumulant(tilt_);
    lowest_ = -end_of_tail(-1);
    highest_ = end_of_tail(1);
  }

  bool fits_fft() const { return (highest_ - lowest_) / spacing_ + 2 <= kMostPoints; }

  double epsilon(double delta) const { return std::min(epsilon_by_fft(delta), chernoff_epsilon_); }

 private:
  double epsilon_by_fft(double delta) const {
    const int64_t first = std::llround(std::floor(lowest_ / spacing_));
    const auto size = std::bit_ceil<uint64_t>(std::llround(std::ceil(highest_ / spacing_)) - first + 2);
    const std::vector<double> tilted = tilted_masses(size);
    const auto untilt = [&](double loss) { return std::exp(cumulant_ - tilt_ * loss); };

    // At an epsilon, delta is the sum over greater losses of mass × (1 - exp(epsilon - loss)).
    double mass = infinite_mass_ + kMassCutOff * untilt(highest_);
    if (mass >= delta) return INFINITY;
    double discounted = 0;
    for (int64_t point = first + std::ssize(tilted) - 1; point > std::max<int64_t>(first, 0); --point) {
      const double loss = static_cast<double>(point) * spacing_;
      const double own = tilted[static_cast<uint64_t>(point) % size] * untilt(loss);
      mass += own;
      discounted += own;
      const double shift = std::log((mass - delta) / discounted);
      if (mass > delta && !(shift <= -spacing_)) return shift < 0 ? loss + shift : loss;
      discounted *= std::exp(-spacing_);
    }
    return static_cast<double>(std::max<int64_t>(first, 0)) * spacing_;
  }

  struct Part {
    LossDistribution one;
    double count;
  };

  double cumulant(double tilt) const {
    double total = 0;
    for (const Part& part : parts_) total += part.count * part.one.cumulant(tilt);
    return total;
  }

  /// By Chernoff's bound, how far the tilted loss times `sign` reaches, but for the mass that is cut off.
  double end_of_tail(double sign) const {
    const auto bound = [&](double more) {
      return (cumulant(tilt_ + sign * more) - cumulant_ - std::log(kMassCutOff)) / more;
    };
    return bound(best_tilt(bound));
  }

  /// Upper bounds on the tilted masses, each at its point modulo `size`. What wraps around only adds to them.
  std::vector<double> tilted_masses(uint64_t size) const {
    const auto direct = Interpreter::stop_capturing();
    Spectrum logarithms(size / 2 + 1);
    std::vector<double> in(size);
    double steps = 0;
    for (const auto& [one, count] : parts_) {
      std::ranges::fill(in, 0);
      const double own_cumulant = one.cumulant(tilt_);
      for (int64_t i = 0; i < std::ssize(one.masses); ++i)
        in[static_cast<uint64_t>(one.first + i) % size] +=
            std::exp(std::log(one.masses[i]) + tilt_ * one.loss(i) - own_cumulant);
      const Spectrum out = fft::rfft(tensor(in)).to_vector<std::complex<double>>();
      for (size_t k = 0; k <= size / 2; ++k)
        logarithms[k] += count * std::complex(std::log(std::norm(out[k])) / 2, std::arg(out[k]));
      steps += count;
    }
    // Raising a rounded number to a power multiplies its error by the power, and by the number to one power less.
    double error = 1;
    Spectrum product(logarithms.size());
    for (size_t k = 0; k <= size / 2; ++k) {
      const double magnitude = std::exp(logarithms[k].real());
      product[k] = magnitude > 0 ? std::polar(magnitude, logarithms[k].imag()) : 0;
      error += 2 * steps * std::pow(magnitude, 1 - 1 / steps) / static_cast<double>(size);
    }
    error *= 4 * std::numeric_limits<double>::epsilon() * std::bit_width(size);
    std::vector<double> masses = fft::irfft(tensor(product), size).to_vector<double>();
    for (double& mass : masses) mass = std::max(mass, 0.0) + error;
    return masses;
  }

  std::vector<Part> parts_;
  double spacing_;
  double infinite_mass_ = 0;
  double chernoff_epsilon_ = 0;
  double tilt_ = 0;
  double cumulant_ = 0;
  double lowest_ = 0;
  double highest_ = 0;
};

/// Any grid gives an upper bound. It is refined until that settles, or is `low_enough`.
double refined_epsilon(const std::vector<Steps>& history, Neighbour neighbour, double delta, double share_of_tilt,
                       double low_enough) {
  constexpr double kFirstPoints = 1000;
  constexpr double kRefinement = 3;
  constexpr double kShareOfDeltaCutOff = 1e-4;
  double steps = 0;
  for (const Steps& some : history) steps += static_cast<double>(some.count);
  const double reach = std::sqrt(2 * std::log(steps / (kShareOfDeltaCutOff * delta)));
  double width = 1e-9;
  for (const Steps& some : history) width = std::max(width, LossDistribution::width_for(some, reach));

  const auto on_grid = [&](double spacing) -> std::optional<double> {
    const TotalLoss total(history, neighbour, spacing, reach, delta, share_of_tilt);
    return total.fits_fft() ? std::optional(total.epsilon(delta)) : std::nullopt;
  };
  double spacing = width / kFirstPoints;
  std::optional<double> first = on_grid(spacing);
  while (!first) first = on_grid(spacing *= 2);
  double best = *first;
  for (spacing /= kRefinement; best > low_enough && width / spacing <= kMostPoints; spacing /= kRefinement) {
    const double finer = on_grid(spacing).value_or(best);
    const bool has_settled = best - finer <= 3e-3 * finer + 3e-4;
    best = std::min(best, finer);
    if (has_settled) break;
  }
  return best;
}

/// The steps that spend anything, by their settings. Many different settings are rounded to fewer, on the safe side.
std::vector<Steps> grouped(const std::vector<Steps>& history) {
  constexpr size_t kMostExact = 16;
  constexpr double kRoundingsInE = 400;  // So many values are kept for each factor of e.
  const auto group = [&](bool rounds) {
    std::map<std::pair<double, double>, int64_t> counts;
    for (auto [noise, rate, count] : history) {
      if (rate == 0 || count == 0) continue;
      if (rounds) {
        noise = std::exp(std::floor(kRoundingsInE * std::log(noise)) / kRoundingsInE);
        rate = std::exp(std::ceil(kRoundingsInE * std::log(rate)) / kRoundingsInE);
      }
      counts[{noise, rate}] += count;
    }
    return counts;
  };
  const bool has_too_many = group(/*rounds=*/false).size() > kMostExact;
  std::vector<Steps> groups;
  for (const auto& [settings, count] : group(/*rounds=*/has_too_many))
    groups.push_back({settings.first, settings.second, count});
  return groups;
}

}  // namespace

double least_epsilon(const std::vector<Steps>& history, double delta) {
  const std::vector<Steps> groups = grouped(history);
  if (groups.empty()) return 0;
  // A full tilt can leave a heavy tail too long for the FFT, but a tiny delta needs the digits that it gives.
  constexpr double kUsualShareOfTilt = 0.7;
  constexpr double kTinyDelta = 1e-10;
  const auto epsilon_for = [&](Neighbour neighbour, double low_enough) {
    const double usual = refined_epsilon(groups, neighbour, delta, kUsualShareOfTilt, low_enough);
    if (delta >= kTinyDelta || usual <= low_enough) return usual;
    return std::min(usual, refined_epsilon(groups, neighbour, delta, 1, low_enough));
  };
  const double for_removal = epsilon_for(Neighbour::kRemoved, 0);
  return std::max(for_removal, epsilon_for(Neighbour::kAdded, for_removal));
}

}  // namespace lamina::internal
