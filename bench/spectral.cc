// Complex products, Fourier transforms and a quantum circuit, as in peers/spectral_peer.py.
#include "cases.h"
#include "harness.h"

namespace bench {
namespace {

using namespace lamina;

constexpr int64_t kQubits = 16;
constexpr int64_t kCircuitLayers = 4;

Tensor draw_complex(Stream& stream, const Shape& shape) {
  return view_as_complex(stream.uniform(internal::joined(shape, {2}), 1));
}

Tensor apply_gate(const Tensor& gate, const Tensor& state, int64_t qubit) {
  return flatten(matmul(gate, reshape(state, {1 << qubit, gate.size(0), -1})));
}

/// Layers of a rotation about Y and then Z on each qubit, and a chain of CNOT. It gives the mean number of ones.
Tensor circuit(const Tensor& angles) {
  const Tensor cnot = eye(4, kComplex64)[tensor({0, 1, 3, 2})];
  Tensor state = eq(arange(1 << kQubits), 0).to(kComplex64);
  Tensor ones_in_state = zeros({1});
  for (int64_t qubit = 0; qubit < kQubits; ++qubit) ones_in_state = cat({ones_in_state, ones_in_state + 1});
  for (const Tensor& layer : unbind(angles / 2)) {
    for (int64_t qubit = 0; qubit < kQubits; ++qubit) {
      const Tensor c = cos(layer[{qubit, 0}]);
      const Tensor s = sin(layer[{qubit, 0}]);
      const Tensor phase = polar(ones({}), layer[{qubit, 1}]);
      state =
          apply_gate(reshape(stack({c * conj(phase), -s * conj(phase), s * phase, c * phase}), {2, 2}), state, qubit);
    }
    for (int64_t qubit = 0; qubit + 1 < kQubits; ++qubit) state = apply_gate(cnot, state, qubit);
  }
  return sum((square(real(state)) + square(imag(state))) * ones_in_state);
}

template <class F>
void add_on_complex(const std::string& name, F f, const Shape& shape) {
  add_case(name + "/eager", [=](benchmark::State& state) {
    Stream stream;
    const Tensor a = draw_complex(stream, shape);
    const Tensor b = draw_complex(stream, shape);
    measure(state, [&] { return view_as_real(f(a, b)); });
  });
}

}  // namespace

void add_spectral_cases() {
  const auto elementwise = [](const Tensor& a, const Tensor& b) { return a * b; };
  add_on_complex("complex_product/elementwise", elementwise, {1024, 1024});
  add_on_complex("complex_product/matrix", matmul, {512, 512});
  add_on_complex("complex_product/batched", matmul, {256, 32, 32});
  for (const int64_t length : {64, 1024, 16384, 1000, 1009}) {
    const auto transform = [](const Tensor& a, const Tensor& /*b*/) { return fft::fft(a); };
    add_on_complex("fft/" + std::to_string(length), transform, {(1 << 20) / length, length});
  }
  add_case("rfft/1024/eager", [](benchmark::State& state) {
    const Tensor x = Stream().uniform({1024, 1024}, 1);
    measure(state, [&] { return view_as_real(fft::rfft(x)); });
  });
  for (const Mode mode : kModes) {
    add_case("circuit_grad/16" + suffix_of(mode), [=](benchmark::State& state) {
      measure_call(state, mode, grad(circuit), Stream().uniform({kCircuitLayers, kQubits, 2}, 1));
    });
  }
}

}  // namespace bench
