// Recovers the initial condition of Burgers's equation, u_t + u u_x = ν u_xx, from the state that it leads to. The
// solver is pseudo-spectral, and gradient descent runs through all its steps.

#include <lamina/lamina.h>

#include <complex>
#include <iostream>
#include <numbers>

using namespace lamina;
using namespace std::complex_literals;

constexpr int64_t kPoints = 64;
constexpr int64_t kSteps = 50;
constexpr double kStep = 0.01;
constexpr double kViscosity = 0.05;

/// Heun's method, with the diffusion solved exactly.
Tensor evolve(const Tensor& start) {
  const Tensor waves = fft::rfftfreq(kPoints, 1.0 / kPoints);
  const Tensor decay = exp(-kViscosity * kStep * square(waves));
  // Leaving out the top third of the spectrum keeps the square from aliasing.
  const Tensor slope = where(waves < kPoints / 3.0, -0.5i * waves, 0);
  const auto advection = [&](const Tensor& u) { return slope * fft::rfft(square(fft::irfft(u))); };
  const auto step = [&](const Tensor& u, const Tensor& /*index*/) {
    const Tensor first = advection(u);
    const Tensor second = advection(decay * (u + kStep * first));
    return std::pair(decay * (u + kStep / 2 * first) + kStep / 2 * second, std::tuple());
  };
  return fft::irfft(scan(step, fft::rfft(start), arange(kSteps)).first);
}

void plot(const Tensor& observed, const Tensor& truth, const Tensor& found) {
  constexpr int kRows = 17;
  std::vector<std::string> rows(kRows, std::string(kPoints, ' '));
  for (const auto& [curve, sign] : {std::pair(observed, '.'), std::pair(truth, 'x'), std::pair(found, 'o')}) {
    const Tensor heights = round((1 - clamp(curve / 1.5, -1, 1)) / 2 * (kRows - 1));
    for (int column = 0; const int row : heights.to_vector<int>()) rows[row][column++] = sign;
  }
  std::cout << "The observed state (.), the recovered start (o), and the true one where it differs (x)\n";
  for (const std::string& row : rows) std::cout << '|' << row << "|\n";
}

int main() {
  set_default_dtype(kFloat64);
  const Tensor x = arange(kPoints) * (2 * std::numbers::pi / kPoints);
  const Tensor truth = sin(x) + 0.5 * cos(2 * x + 1);
  const Tensor observed = evolve(truth);

  // Diffusion wipes out short waves, so only the long ones can be recovered.
  const auto start_from = [](const Tensor& spectrum) { return fft::irfft(spectrum, kPoints, -1, kForward); };
  const auto misfit = [&](const Tensor& spectrum) { return mean(square(evolve(start_from(spectrum)) - observed)); };
  auto state = sgd_init(zeros({7}, kComplex128));
  const auto gradient = jit(grad(misfit), state.params);
  for (int step = 0; step < 200; ++step)
    state = sgd_step(state, gradient(state.params), {.learning_rate = 0.2, .momentum = 0.8});

  const Tensor found = start_from(state.params);
  plot(observed, truth, found);
  const auto error = amax(abs(found - truth)).item<double>();
  std::cout << "The largest error of the recovered start is " << error << ".\n";
  return error < 1e-4 ? 0 : 1;
}
