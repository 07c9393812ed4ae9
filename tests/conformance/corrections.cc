#include "conformance/corrections.h"

#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <map>

namespace lamina::conformance {
namespace {

/// Calls that PyTorch accepts and lamina refuses, each with the reason that the error must give.
const std::map<std::string, std::string> kRefusals = {
    {"nn/nll_loss/14", "the mean divides by the weight of the one example"},
};

}  // namespace

Case corrected(Case recorded) {
  if (const auto refusal = kRefusals.find(recorded.id); refusal != kRefusals.end()) {
    recorded.must_be_refused = true;
    recorded.reason = refusal->second;
  }
  // PyTorch's gradient for a complex Cholesky factor has a part that is not Hermitian, and is the slope of nothing.
  if (recorded.operation == "linalg.cholesky" && recorded.vjp) {
    for (std::optional<Tensor>& gradient : recorded.vjp->expected) {
      if (gradient) gradient = (*gradient + conj(transpose(*gradient, -2, -1))) / 2;
    }
  }
  return recorded;
}

}  // namespace lamina::conformance
