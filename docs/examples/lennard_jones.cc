// Lennard-Jones clusters, in reduced units. One energy function gives the forces that relax 13 atoms to their global
// minimum, the normal modes there, and the forces in a padded batch of clusters of different sizes.
#include <lamina/lamina.h>

#include <cmath>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <string>
#include <vector>

using namespace lamina;

constexpr int64_t kAtoms = 13;
constexpr double kGlobalMinimum = -44.326801;

/// `positions` is [atoms, 3], and `is_real` is false for the atoms that only pad it.
Tensor padded_energy(const Tensor& positions, const Tensor& is_real) {
  const Tensor is_pair = triu(logical_and(unsqueeze(is_real, 1), is_real), 1);
  const Tensor r2 = sum(square(unsqueeze(positions, 1) - positions), -1);
  // Masking only the energies would be too late: a distance of 0 would already have put NaN in the forces.
  const Tensor safe_r2 = where(is_pair, r2, 1.0);
  check(safe_r2 > 0.5 * 0.5, "two atoms are closer than 0.5.");
  const Tensor inverse_r6 = pow(safe_r2, -3);
  return sum(where(is_pair, 4 * (square(inverse_r6) - inverse_r6), 0.0));
}

Tensor energy(const Tensor& positions) { return padded_energy(positions, ones({positions.size(0)}, kBool)); }

Tensor forces(const Tensor& positions) { return -grad(energy)(positions); }

/// An atom at the centre of an icosahedron of twelve, all shaken out of place.
Tensor shaken_icosahedron() {
  constexpr double kPhi = std::numbers::phi;
  const Tensor rectangle =
      tensor({{0, 1, kPhi}, {0, 1, -kPhi}, {0, -1, kPhi}, {0, -1, -kPhi}}) * 1.1 / std::hypot(1, kPhi);
  const Tensor sites = cat({zeros({1, 3}, kFloat64), rectangle, roll(rectangle, 1, 1), roll(rectangle, 2, 1)});
  return sites + 0.05 * randn({kAtoms, 3}, kFloat64);
}

/// Steepest descent, until no force is left.
Tensor relax(const Tensor& start) {
  const auto unbalanced = [](const Tensor& x) { return amax(abs(forces(x))) > 1e-9; };
  const auto descend = [](const Tensor& x) { return x + 1e-3 * forces(x); };
  return while_loop(unbalanced, descend, start, {.max_iterations = 10'000});
}

bool finds_the_minimum() {
  const Tensor start = shaken_icosahedron();
  const Tensor relaxed = relax(start);
  const auto minimum = energy(relaxed).item<double>();
  std::cout << "Energy: " << energy(start).item<double>() << " at the start, " << minimum << " relaxed\n";

  // Three translations and three rotations cost nothing. At a minimum, every other mode costs something.
  const Tensor curvatures = linalg::eigvalsh(reshape(hessian(energy)(relaxed), {3 * kAtoms, 3 * kAtoms}));
  const auto zero_modes = sum(abs(curvatures) < 1e-6).item<int64_t>();
  const auto softest = curvatures[6].item<double>();
  std::cout << "Hessian: " << zero_modes << " zero modes, then eigenvalues from " << softest << " to "
            << amax(curvatures).item<double>() << '\n';
  return std::abs(minimum - kGlobalMinimum) < 1e-6 && zero_modes == 6 && softest > 1;
}

/// Adds atoms up to `kAtoms`. They all sit at the origin, on top of one another.
Tensor padded(const Tensor& per_atom) { return pad(per_atom, {0, 0, 0, kAtoms - per_atom.size(0)}); }

/// The forces in all the clusters at once, as [clusters, kAtoms, 3].
Tensor batched_forces(const std::vector<Tensor>& clusters) {
  std::vector<Tensor> positions;
  std::vector<Tensor> is_real;
  for (const Tensor& cluster : clusters) {
    positions.push_back(padded(cluster));
    is_real.push_back(arange(kAtoms) < cluster.size(0));
  }
  return -vmap(grad(padded_energy))(stack(positions), stack(is_real));
}

bool padding_changes_nothing(const std::vector<Tensor>& clusters) {
  std::vector<Tensor> one_by_one;
  one_by_one.reserve(clusters.size());
  for (const Tensor& cluster : clusters) one_by_one.push_back(padded(forces(cluster)));
  const auto error = amax(abs(batched_forces(clusters) - stack(one_by_one))).item<double>();
  std::cout << "Forces in " << clusters.size() << " padded clusters differ from the unpadded ones by " << error << '\n';
  return error < 1e-10;
}

bool names_the_bad_cluster(std::vector<Tensor> clusters) {
  clusters[2] = index_put(clusters[2], {1}, clusters[2][0] + 0.01);
  const std::string message(try_call(batched_forces, clusters).status().message());
  std::cout << "With an overlap in cluster 2: " << message << '\n';
  return message.find("example 2") != std::string::npos;
}

int main() {
  manual_seed(0);
  std::cout << std::setprecision(8);
  std::vector<Tensor> clusters;
  for (const int64_t size : {2, 5, 7, 10, 13}) clusters.push_back(narrow(shaken_icosahedron(), 0, 0, size));
  return finds_the_minimum() && padding_changes_nothing(clusters) && names_the_bad_cluster(clusters) ? 0 : 1;
}
