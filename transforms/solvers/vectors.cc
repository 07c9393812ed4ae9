#include <lamina/tensor/linalg/norms.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/transforms/solvers/vectors.h>

namespace lamina::internal {

Tensor nonzero_or_one(const Tensor& x) { return where(eq(x, 0), 1, x); }

Tensor length_of(const Tensor& x) { return linalg::vector_norm(x); }

}  // namespace lamina::internal
