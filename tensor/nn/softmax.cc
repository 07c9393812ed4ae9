#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/softmax.h>
#include <lamina/tensor/ops/operand.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina {

using namespace internal;

namespace {

Tensor normalize_exponentials(const char* name, const Tensor& x, int dim, bool log) {
  const Call call(name);
  check_floating(x);
  const Softmax softmax{resolve_dim(dim, x.dim()), log};
  return x.dim() > 0 ? apply_primitive(softmax, x) : reshape(apply_primitive(softmax, reshape(x, {1})), {});
}

}  // namespace

Tensor softmax(const Tensor& x, Dim dim) { return normalize_exponentials("softmax", x, dim, /*log=*/false); }

Tensor log_softmax(const Tensor& x, Dim dim) { return normalize_exponentials("log_softmax", x, dim, /*log=*/true); }

}  // namespace lamina
