// Second derivatives of energies, as in peers/torch_peer.py.
#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

/// A neo-Hookean solid at one deformation gradient.
Tensor strain_energy(const Tensor& f) {
  const Tensor log_j = log(sum(f[0] * linalg::cross(f[1], f[2])));
  return 0.5 * (sum(f * f) - 3) - log_j + log_j * log_j;
}

/// Lennard-Jones, over all pairs of atoms.
Tensor cluster_energy(const Tensor& positions) {
  const Tensor identity = eye(positions.size(0), positions.dtype());
  const Tensor delta = positions[{Slice(), kNewAxis}] - positions[kNewAxis];
  const Tensor inverse6 = pow(sum(delta * delta, -1) + identity, -3);
  return 2 * sum((inverse6 * inverse6 - inverse6) * (1 - identity));
}

void material(benchmark::State& state, Mode mode) {
  const Tensor deformations = eye(3, kFloat64) + Stream().uniform({20000, 3, 3}, 0.1, kFloat64);
  measure_call(state, mode, vmap(jacfwd(grad(strain_energy))), deformations);
}

void cluster(benchmark::State& state, Mode mode) {
  const Tensor lattice = reshape(stack(meshgrid(std::vector(3, arange(4, kFloat64))), -1), {-1, 3});
  const Tensor atoms = 1.2 * lattice + Stream().uniform({64, 3}, 0.05, kFloat64);
  measure_call(state, mode, hessian(cluster_energy), atoms);
}

}  // namespace

void add_science_cases() {
  for (const Mode mode : kModes) {
    add_case("jacobian/material" + suffix_of(mode), [=](benchmark::State& state) { material(state, mode); });
    add_case("hessian/cluster" + suffix_of(mode), [=](benchmark::State& state) { cluster(state, mode); });
  }
}

}  // namespace bench
