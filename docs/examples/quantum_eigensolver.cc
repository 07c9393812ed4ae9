// A variational quantum eigensolver. It tunes a circuit until its state has the ground energy of a ring of spins in a
// transverse field, which is known in closed form, and also found by `eigvalsh`.

#include <lamina/lamina.h>

#include <complex>
#include <iostream>
#include <numbers>

using namespace lamina;
using namespace std::complex_literals;

constexpr int64_t kSpins = 6;
constexpr int64_t kLayers = 6;
constexpr double kField = 0.8;

Tensor apply_gate(const Tensor& gate, const Tensor& state, int64_t spin) {
  return flatten(matmul(gate, reshape(state, {1 << spin, 2, -1})));
}

Tensor pauli_x() { return tensor({{0, 1}, {1, 0}}, kComplex128); }

/// The sum of Z Z over neighbours, which is diagonal.
Tensor couplings() {
  const Tensor bits = remainder(floor_divide(unsqueeze(arange(1 << kSpins), 1), exp2(arange(kSpins))), 2);
  return sum((1 - 2 * bits) * (1 - 2 * roll(bits, 1, 1)), 1);
}

Tensor apply_hamiltonian(const Tensor& state) {
  Tensor result = -couplings() * state;
  for (int64_t spin = 0; spin < kSpins; ++spin) result -= kField * apply_gate(pauli_x(), state, spin);
  return result;
}

/// Each layer evolves the state under the couplings for a time, and then under the field.
Tensor prepare(const Tensor& times) {
  const auto layer = [](const Tensor& before, const Tensor& time) {
    Tensor state = exp(1i * time[0] * couplings()) * before;
    const Tensor turn = cos(time[1]) * eye(2) + 1i * sin(time[1]) * pauli_x();
    for (int64_t spin = 0; spin < kSpins; ++spin) state = apply_gate(turn, state, spin);
    return std::pair(state, std::tuple());
  };
  return scan(layer, full({1 << kSpins}, std::pow(0.5, kSpins / 2.0), kComplex128), times).first;
}

Tensor energy(const Tensor& times) {
  const Tensor state = prepare(times);
  return real(vdot(state, apply_hamiltonian(state)));
}

int main() {
  set_default_dtype(kFloat64);
  auto state = adam_init(full({kLayers, 2}, 0.1));
  const auto gradient = jit(grad(energy), state.params);
  for (int step = 0; step < 1500; ++step) {
    const Tensor rate = cosine_schedule(step, {.peak = 0.02, .total_steps = 1500});
    state = adam_step(state, gradient(state.params), {.learning_rate = rate});
  }

  const Tensor momenta = (2 * arange(kSpins) + 1) * (std::numbers::pi / kSpins);
  const auto exact = -sum(abs(1 - kField * exp(1i * momenta))).item<double>();
  const auto lowest = linalg::eigvalsh(vmap(apply_hamiltonian)(eye(1 << kSpins, kComplex128)))[0].item<double>();
  const auto found = energy(state.params).item<double>();
  std::cout.precision(10);
  std::cout << "The circuit reaches " << found << ". The closed form gives " << exact << ", and eigvalsh " << lowest
            << ".\n";
  return std::abs(found - exact) < 1e-6 && std::abs(lowest - exact) < 1e-10 ? 0 : 1;
}
