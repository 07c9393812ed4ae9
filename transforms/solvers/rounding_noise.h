#pragma once

#include <lamina/transforms/solvers/roots.h>

namespace lamina::internal {

/// For each equation, how far rounding alone can move `f(x)`, if that is far enough to carry it across zero; else 0.
/// An equation whose residual is no larger is solved as well as the dtype allows. The estimate is a random one, and
/// another `key` gives another.
Tensor rounding_noise(const char* call, VectorFunction f, const Tensor& x, const Tensor& key);

/// Whether all of `f(x)` is zero, or within its rounding noise.
Tensor is_root_up_to_rounding(const char* call, VectorFunction f, const Tensor& x, const Tensor& key);

/// `test()` for the examples where `needed` holds, and `otherwise` for the rest, who do not pay for it.
Tensor test_where(const Tensor& needed, absl::FunctionRef<Tensor()> test, bool otherwise);

}  // namespace lamina::internal
