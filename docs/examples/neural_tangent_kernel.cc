// The empirical neural tangent kernel, J Jᵀ, where J is the Jacobian of a network's outputs by its weights. It is
// written just so, and `compile` finds it from the Jacobian's factors without ever storing J.
#include <lamina/lamina.h>

#include <cmath>
#include <iostream>

using namespace lamina;

constexpr int64_t kExamples = 128;
constexpr int64_t kFeatures = 64;
constexpr int64_t kWidth = 256;

struct Mlp {
  Tensor w1, w2, w3;
  LAMINA_FIELDS(w1, w2, w3);
};

/// A scalar for one example, or a vector for a batch.
Tensor predict(const Mlp& p, const Tensor& x) { return matmul(tanh(linear(tanh(linear(x, p.w1)), p.w2)), p.w3); }

Tensor tangent_kernel(const Mlp& p, const Tensor& batch) {
  const Mlp jacobian = vmap(grad(predict), {.in_dims = {kUnmapped, 0}})(p, batch);
  Tensor kernel = tensor(0.0);
  for (const Tensor& block : tree_leaves(jacobian)) {
    const Tensor rows = flatten(block, 1);
    kernel += matmul(rows, transpose(rows, 0, 1));
  }
  return kernel;
}

/// The kernel times `v` another way, as J (Jᵀ v): a backward pass and then a forward one.
Tensor kernel_times(const Mlp& p, const Tensor& batch, const Tensor& v) {
  const auto outputs = [&](const Mlp& weights) { return predict(weights, batch); };
  const auto [y, pullback] = vjp(outputs, p);
  const auto [same_y, product] = jvp(outputs, std::make_tuple(p), pullback(v));
  return product;
}

/// The most memory that tensors have taken since the last call.
double peak_megabytes() {
  const auto bytes = static_cast<double>(memory_stats().peak_bytes);
  reset_peak_memory();
  return bytes / 1e6;
}

int main() {
  manual_seed(0);
  const Mlp p{randn({kWidth, kFeatures}, kFloat64) / std::sqrt(kFeatures),
              randn({kWidth, kWidth}, kFloat64) / std::sqrt(kWidth), randn({kWidth}, kFloat64) / std::sqrt(kWidth)};
  const Tensor batch = randn({kExamples, kFeatures}, kFloat64);

  const Tensor plain = tangent_kernel(p, batch);
  const double plain_peak = peak_megabytes();
  const Tensor compiled = compile(tangent_kernel)(p, batch);
  const double compiled_peak = peak_megabytes();

  const Tensor v = randn({kExamples}, kFloat64);
  const auto plain_difference = amax(abs(compiled - plain)).item<double>();
  const auto product_difference = amax(abs(matmul(compiled, v) - kernel_times(p, batch, v))).item<double>();

  std::cout << "Kernel " << compiled.shape() << " with a mean diagonal of "
            << trace(compiled).item<double>() / kExamples << '\n'
            << "Peak memory: " << plain_peak << " MB as written, " << compiled_peak << " MB under compile\n"
            << "Largest difference between the two: " << plain_difference << '\n'
            << "Largest difference of a product from jvp after vjp: " << product_difference << '\n';
  return compiled_peak < plain_peak / 10 && plain_difference < 1e-10 && product_difference < 1e-10 ? 0 : 1;
}
