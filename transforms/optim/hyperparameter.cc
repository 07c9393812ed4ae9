#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/optim/hyperparameter.h>

namespace lamina::internal {

Tensor hyperparameter(const Operand& value, const char* name, const Bounds& bounds) {
  if (value.scalar()) {
    const auto number = value.scalar()->as<double>();
    if (!(number >= bounds.lowest && number <= bounds.highest)) {
      fail(name, " must be ", bounds.text, ", but is ", number, ".");
    }
    return full({}, number, kFloat64);
  }
  Tensor x = value.tensor().to(kFloat64);
  if (x.dim() != 0) {
    fail(name, " must be a number or a 0-d tensor, but has shape ", x.shape(), ". Use vmap to try several values.");
  }
  check(logical_and(x >= bounds.lowest, x <= bounds.highest), std::string(name) + " must be " + bounds.text + ".");
  return x;
}

}  // namespace lamina::internal
