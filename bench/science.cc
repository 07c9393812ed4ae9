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

template <class Job>
void material(benchmark::State& state, const Job& tangents) {
  const Tensor deformations = eye(3, kFloat64) + Stream().uniform({20000, 3, 3}, 0.1, kFloat64);

  measure(state, [&] { return tangents(deformations); });
}

template <class Job>
void cluster(benchmark::State& state, const Job& curvature) {
  const Tensor lattice = reshape(stack(meshgrid(std::vector(3, arange(4, kFloat64))), -1), {-1, 3});
  const Tensor atoms = 1.2 * lattice + Stream().uniform({64, 3}, 0.05, kFloat64);

  measure(state, [&] { return curvature(atoms); });
}

}  // namespace

void add_science_cases() {
  const auto tangents = vmap(jacfwd(grad(strain_energy)));
  const auto curvature = hessian(cluster_energy);
  add_case("jacobian/material/eager", [=](benchmark::State& state) { material(state, tangents); });
  add_case("jacobian/material/compiled", [=](benchmark::State& state) { material(state, compile(tangents)); });
  add_case("hessian/cluster/eager", [=](benchmark::State& state) { cluster(state, curvature); });
  add_case("hessian/cluster/compiled", [=](benchmark::State& state) { cluster(state, compile(curvature)); });
}

}  // namespace bench
