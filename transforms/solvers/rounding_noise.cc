#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/solvers/jitter.h>
#include <lamina/transforms/solvers/rounding_noise.h>

#include <bit>

namespace lamina::internal {

Tensor rounding_noise(const char* call, VectorFunction f, const Tensor& x, const Tensor& key) {
  const Trace equation = trace(call, {x}, [&](const Tensors& at) { return Tensors{f(at[0])}; });
  // The more equations there are, the likelier it is that one of them is barely moved.
  const int trials = 4 + static_cast<int>(std::bit_width(static_cast<uint64_t>(x.numel())) / 2);
  Tensors keys;
  keys.reserve(trials);
  for (int trial = 0; trial < trials; ++trial) keys.push_back(fold_key(key, trial));
  const auto measure = [&](const Tensor& noise, const Tensor& own_key) {
    const Jittered residual(call, equation, own_key);
    return std::pair(maximum(noise, where(residual.crosses_zero(), residual.noise(), 0)), std::tuple());
  };
  // As a loop, its many random numbers are compiled only once.
  return scan(measure, zeros_like(x), stack(keys)).first;
}

Tensor is_root_up_to_rounding(const char* call, VectorFunction f, const Tensor& x, const Tensor& key) {
  const Tensor size = abs(f(x));
  const auto within_noise = [&] { return all(size <= rounding_noise(call, f, x, key)); };
  return test_where(any(ne(size, 0)), within_noise, /*otherwise=*/true);
}

Tensor test_where(const Tensor& needed, absl::FunctionRef<Tensor()> test, bool otherwise) {
  return cond(needed, test, [&] { return full({}, otherwise, kBool); });
}

}  // namespace lamina::internal
