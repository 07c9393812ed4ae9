// Small-strain von Mises plasticity with saturating hardening. The return mapping is written for one material point,
// and `vmap(jacfwd(...))` turns it into the stresses and consistent tangents of a whole mesh.
#include <lamina/lamina.h>

#include <iostream>

using namespace lamina;

// A steel, in GPa.
constexpr double kBulk = 164.2;
constexpr double kShear = 80.2;
constexpr double kInitialYield = 0.45;
constexpr double kSaturatedYield = 0.715;
constexpr double kSaturationRate = 16.93;

/// What a point remembers from one load step to the next.
struct History {
  Tensor plastic_strain;  ///< [3, 3]
  Tensor alpha;           ///< The accumulated plastic strain, a scalar.
  LAMINA_FIELDS(plastic_strain, alpha);
};

Tensor identity() { return eye(3, kFloat64); }
Tensor symmetric(const Tensor& a) { return (a + transpose(a, 0, 1)) / 2; }
Tensor deviator(const Tensor& a) { return a - trace(a) / 3 * identity(); }
Tensor von_mises(const Tensor& stress) { return sqrt(1.5 * sum(square(deviator(stress)))); }

Tensor elastic_stress(const Tensor& strain, const History& history) {
  const Tensor elastic_strain = symmetric(strain) - history.plastic_strain;
  return kBulk * trace(elastic_strain) * identity() + 2 * kShear * deviator(elastic_strain);
}

/// Voce's law.
Tensor yield_stress(const Tensor& alpha) {
  return kSaturatedYield - (kSaturatedYield - kInitialYield) * exp(-kSaturationRate * alpha);
}

/// The increment of alpha that brings a trial von Mises stress back to the yield surface.
Tensor plastic_multiplier(const Tensor& trial, const Tensor& alpha) {
  const auto overstress = [&](const Tensor& gamma) { return trial - 3 * kShear * gamma - yield_stress(alpha + gamma); };
  const auto unconverged = [&](const Tensor& gamma) { return abs(overstress(gamma)) > 1e-14 * trial; };
  const auto newton_step = [&](const Tensor& gamma) { return gamma - overstress(gamma) / grad(overstress)(gamma); };
  // Each point iterates as long as it needs. Derivatives come from the equation, not from the iterations.
  const auto solve = [&](const Tensor& guess) { return while_loop(unconverged, newton_step, guess); };
  return custom_root(overstress, solve, tensor(0.0));
}

/// The history after a step to `strain`, by radial return.
History return_mapping(const Tensor& strain, const History& old) {
  const Tensor trial_stress = elastic_stress(strain, old);
  const Tensor trial = von_mises(trial_stress);
  const auto plastic = [&] {
    const Tensor flow = 1.5 * deviator(trial_stress) / trial;  // 0/0 at an unloaded point, which never gets here.
    const Tensor gamma = plastic_multiplier(trial, old.alpha);
    return History{old.plastic_strain + gamma * flow, old.alpha + gamma};
  };
  return cond(trial > yield_stress(old.alpha), plastic, [&] { return old; });
}

/// The stress is what gets differentiated. It is also returned as it is, with the new history.
auto update_stress(const Tensor& strain, const History& old) {
  const History updated = return_mapping(strain, old);
  const Tensor stress = elastic_stress(strain, updated);
  return WithAux{stress, std::pair(stress, updated)};
}

/// The tangent as derived by hand, to compare with.
Tensor closed_form_tangent(const Tensor& strain, const History& old, const History& updated) {
  const auto dyad = [](const Tensor& a, const Tensor& b) { return tensordot(a, b, 0); };
  const Tensor volumetric = dyad(identity(), identity());
  const Tensor deviatoric = (transpose(volumetric, 1, 2) + transpose(volumetric, 1, 3)) / 2 - volumetric / 3;
  const Tensor elastic = kBulk * volumetric + 2 * kShear * deviatoric;

  const Tensor trial_stress = elastic_stress(strain, old);
  const Tensor trial = von_mises(trial_stress);
  const Tensor direction = deviator(trial_stress) / trial;
  const Tensor gamma = updated.alpha - old.alpha;
  const Tensor hardening = kSaturationRate * (kSaturatedYield - yield_stress(updated.alpha));
  const Tensor softening =
      6 * gamma / trial * deviatoric + 9 * (1 / (3 * kShear + hardening) - gamma / trial) * dyad(direction, direction);
  return where(gamma > 0, elastic - kShear * kShear * softening, elastic);
}

int main() {
  manual_seed(0);
  constexpr int64_t kPoints = 100'000;
  // From no strain at all at point 0 to several percent, on material that has hardened by various amounts.
  const Tensor amplitude = 0.02 * pow(linspace(0, 1, kPoints, kFloat64), 3);
  const Tensor strain = reshape(amplitude, {kPoints, 1, 1}) * vmap(symmetric)(randn({kPoints, 3, 3}, kFloat64));
  const History old{zeros_like(strain), 0.05 * rand({kPoints}, kFloat64)};

  const auto [tangent, result] = vmap(jacfwd(update_stress))(strain, old);
  const auto& [stress, updated] = result;

  const Tensor yielded = updated.alpha > old.alpha;
  const Tensor overstress = vmap(von_mises)(stress) - yield_stress(updated.alpha);
  const Tensor expected = vmap(closed_form_tangent)(strain, old, updated);
  const auto plastic_points = sum(yielded).item<int64_t>();
  const auto yield_error = amax(where(yielded, abs(overstress), overstress)).item<double>();
  const auto tangent_error = amax(abs(tangent - expected)).item<double>();

  std::cout << "Tangents " << tangent.shape() << ": " << plastic_points << " plastic points, "
            << kPoints - plastic_points << " elastic\n"
            << "C_1111 at zero strain: " << tangent[0][0][0][0][0].item<double>()
            << " GPa (K + 4G/3 = " << kBulk + 4 * kShear / 3 << ")\n"
            << "Largest error in the yield condition: " << yield_error << " GPa\n"
            << "Largest difference from the closed-form tangent: " << tangent_error << " GPa\n";
  const bool mixed = plastic_points > 0 && plastic_points < kPoints;
  return mixed && yield_error < 1e-12 && tangent_error < 1e-10 ? 0 : 1;
}
