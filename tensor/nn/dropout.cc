#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/nn/dropout.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>

namespace lamina {

using namespace internal;

namespace {

/// `uniform` is called only if chance has a part, so that evaluation under `vmap` needs no `randomness` option.
template <class Uniform>
Tensor drop(const Tensor& x, double p, bool training, const Uniform& uniform) {
  const Call call("dropout");
  if (!(p >= 0 && p <= 1)) fail("the dropout probability must be from 0 to 1, but is ", p, ".");
  if (!training || p == 0) return x;
  check_floating(x);
  if (p == 1) return where(zeros({}, kBool), x, 0);
  return where(uniform() >= p, x * (1 / (1 - p)), 0);
}

}  // namespace

Tensor dropout(const Tensor& x, double p, bool training) {
  return drop(x, p, training, [&] { return rand(x.shape()); });
}

Tensor dropout(const Tensor& key, const Tensor& x, double p, bool training) {
  return drop(x, p, training, [&] { return rand(key, x.shape()); });
}

}  // namespace lamina
