#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/indexing.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/ops/subscript.h>
#include <lamina/transforms/debug/gradcheck.h>
#include <lamina/transforms/jacobian.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/tree/ravel.h>
#include <lamina/transforms/vjp.h>

namespace lamina::internal {
namespace {

using VectorFunction = absl::FunctionRef<Tensor(const Tensor&)>;

/// With each complex one as pairs.
Tensors floating_only(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& x) { return !is_inexact(x.dtype()); });
  for (Tensor& x : tensors) x = pairs_if_complex(x);
  return tensors;
}

Tensor central_differences(VectorFunction f, const Tensor& x, double eps) {
  Tensors columns(x.numel());
  for (int64_t i = 0; i < x.numel(); ++i) {
    const Tensor step = eq(arange(x.numel(), kInt64), i).to(kFloat64) * eps;
    columns[i] = (f(x + step) - f(x - step)) / (2 * eps);
  }
  return stack(columns, 1);
}

/// `subject` says what `f` is, for the message.
bool jacobians_match(const char* name, const char* subject, VectorFunction f, const Tensor& x,
                     const GradcheckOptions& options) {
  const Tensor expected = central_differences(f, x, options.eps);
  for (const bool reverse : {true, false}) {
    const Tensor actual = reverse ? jacrev(f)(x) : jacfwd(f)(x);
    const Call call(name);
    const Tensor wrong = nonzero(logical_not(isclose(actual, expected, {.rtol = options.rtol, .atol = options.atol})));
    if (wrong.size(0) == 0) continue;
    if (!options.raise_exception) return false;
    const auto row = wrong[{0, 0}].item<int64_t>();
    const auto column = wrong[{0, 1}].item<int64_t>();
    fail(reverse ? "reverse" : "forward", " mode gives ", actual[{row, column}].item<double>(),
         " for the derivative of element ", row, " of ", subject, " by element ", column,
         " of the inputs, but differences give ", expected[{row, column}].item<double>(),
         ". Elements are counted through all the floating tensors, as by ravel, with two for a complex one.");
  }
  return true;
}

}  // namespace

bool check_derivatives(int order, FlatFunction f, const Tensors& inputs, const GradcheckOptions& options) {
  const char* name = order == 1 ? "gradcheck" : "gradgradcheck";
  const auto raveled = [&] {
    const Call call(name);
    if (!(options.eps > 0)) fail("eps must be above 0, but is ", options.eps, ".");
    for (const Tensor& x : floating_only(inputs)) {
      if (x.dtype() != kFloat64)
        fail("needs float64 or complex128 inputs: differences in ", x.dtype(), " are too rough.");
    }
    auto result = ravel(floating_only(inputs));
    if (result.first.numel() == 0) fail("the inputs hold no floating element to differentiate by.");
    return result;
  }();
  const Tensor& x = raveled.first;
  const auto value = [&](const Tensor& elements) {
    const Tensors moved = raveled.second(elements);
    Tensors all = inputs;
    auto next = moved.begin();
    for (Tensor& input : all) input = is_inexact(input.dtype()) ? from_pairs_for(input.dtype(), *next++) : input;
    const Tensors results = floating_only(f(all));
    const Call call(name);
    if (results.empty()) fail("the function returned no floating tensor, so there is nothing to check.");
    return ravel(results).first.to(kFloat64);
  };
  if (order == 1) return jacobians_match(name, "the result", value, x, options);

  const Tensor cotangent = randn(random_key(1), value(x).shape(), kFloat64);
  const Tensor tangent = randn(random_key(2), x.shape(), kFloat64);
  const auto pulled = [&](const Tensor& at) { return std::get<0>(vjp(value, at).second(cotangent)); };
  const auto pushed = [&](const Tensor& at) { return jvp(value, std::tie(at), std::tie(tangent)).second; };
  return jacobians_match(name, "a vjp", pulled, x, options) && jacobians_match(name, "a jvp", pushed, x, options);
}

}  // namespace lamina::internal
