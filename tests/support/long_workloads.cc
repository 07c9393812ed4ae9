#include <complex>

#include "support/workloads.h"

namespace lamina::test {
namespace {

/// Bratu's equation on a line.
Callback bratu_with(const Tensor& load) {
  return observed([=](const Tensor& u) { return -diff(pad(u, {1, 1}), 2) - load * exp(u); });
}

Callback solved_by(LinearMethod method) {
  const Callback solved = [=](const Tensor& load) {
    return sum(newton(bratu_with(load), zeros({3}, kFloat64), {.linear = {.method = method}}));
  };
  return grad(solved);
}

Tensor accelerated_fixed_point(const Tensor& x) {
  return fixed_point(observed([&](const Tensor& y) { return cos(x * y) / 2; }), x, {.anderson_history = 2});
}

/// Neither makes machine code, since LLVM cannot recover from a failed allocation.
Tensor sparse_entries(const Tensor& x) {
  const Callback residual = bratu_with(tensor(0.1));
  const Callback energy = [&](const Tensor& u) { return sum(u * residual(u)); };
  return cat({internal::sparse_derivative({}, /*is_hessian=*/false, nullptr, residual, x)(x).values,
              internal::sparse_derivative({}, /*is_hessian=*/true, nullptr, energy, x)(x).values});
}

Tensor higher_derivatives(const Tensor& x) {
  const Callback f = observed([](const Tensor& y) { return sum(tanh(y) / (2 + y)); });
  return jet(f, x, {x, x, x}).second.back() + laplacian(f)(x) + linearize(f, x).second(x);
}

Tensor spectral_energy(const Tensor& x) {
  enter_callback();
  const Tensor wave = exp(std::complex(0.0, 1.0) * x);
  return sum(abs(fft::fft(wave * conj(flip(wave, {0}))) + 3)) + sum(fft::irfft(fft::rfft(x)));
}

Tensor samples_and_special_functions(const Tensor& x) {
  return sum(rand_gamma(random_key(1), x) + rand_poisson(random_key(2), x) + special::gammainc(x, x)) + median(x);
}

Tensor in_half_precision(const Tensor& x) {
  const Callback loss = observed([](const Tensor& h) { return sum(softmax(h * h, 0) * h); });
  return grad(loss)(x.to(kBFloat16));
}

Tensor squared_error(const Tensor& w, const Tensor& example) {
  enter_callback();
  return square(dot(w, example) - 1);
}

Tensor private_step(const Tensor& data) {
  privacy::Accountant accountant({.epsilon = INFINITY, .delta = 1e-5});
  const auto noisy = privacy::grad(&squared_error, {.noise_multiplier = 1, .sampling_rate = 0.7, .insecure_seed = 1});
  return noisy(accountant, data[0], data);
}

Tensor attributed(const Tensor& data) {
  const Tensor w = data[0];
  const auto model = [](const Tensor& weights, const Tensor& example) { return dot(weights, example); };
  const auto loss = [](const Tensor& output, const Tensor& /*example*/) { return square(output - 1); };
  const std::vector<attribution::Checkpoint<Tensor>> checkpoints = {{w, 0.1}};
  return attribution::tracin(&squared_error, checkpoints, data, data) +
         attribution::influence(model, loss, w, data, data, {.damping = 0.1}) +
         attribution::project_gradients(&squared_error, w, data, attribution::Projection(w, {.length = 3}));
}

}  // namespace

std::vector<Workload> long_workloads() {
  const Tensor x = tensor({0.5, 1.0, 0.25});
  const Tensor data = tensor({{0.5, 1.0}, {-1.5, 0.25}, {2.0, -0.75}});
  const Callback spectral_slope = grad(Callback(spectral_energy));
  return {
      applying("newton by a sparse factorisation", solved_by(LinearMethod::kSparse), tensor(0.1)),
      applying("newton by conjugate gradients", solved_by(LinearMethod::kConjugateGradients), tensor(0.1)),
      applying("newton by GMRES", solved_by(LinearMethod::kGmres), tensor(0.1)),
      applying("Anderson's acceleration", accelerated_fixed_point, x),
      applying("sparse derivatives", sparse_entries, x),
      applying("Taylor mode", higher_derivatives, x),
      applying("complex numbers", spectral_slope, x),
      applying("complex numbers under compile", compile(spectral_slope), x),
      applying("samples", grad(Callback(samples_and_special_functions)), x),
      applying("half precision", in_half_precision, x),
      applying("a private gradient", private_step, data),
      applying("attribution", attributed, data),
  };
}

}  // namespace lamina::test
