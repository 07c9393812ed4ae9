#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/linalg/factorizations.h>
#include <lamina/tensor/linalg/matrices.h>
#include <lamina/tensor/ops/contraction.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/widening.h>
#include <lamina/transforms/jvp.h>
#include <lamina/transforms/solvers/jitter.h>
#include <lamina/transforms/spectral/expansion.h>
#include <lamina/transforms/spectral/matrix_function.h>
#include <lamina/transforms/vmap.h>

#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/shape.h>
#include <cmath>
#include <optional>

// Write a = V (W + E) Vᵀ, with V and the diagonal W constant. Then E is zero but carries all derivatives. Each
// transform that follows `a` can differentiate it once, so the series of f(W + E) may stop at their number. Under `jit`
// that number is known only later, so `f` is staged.
namespace lamina::internal {
namespace {

using SpectralFunction = absl::FunctionRef<Tensor(const Tensor&)>;

constexpr const char* kName = "linalg::matrix_function";

Tensor call_elementwise(SpectralFunction f, const Tensor& x) {
  const Tensor y = f(x);
  const Call call(kName);
  if (y.shape() != x.shape()) fail("f must be elementwise, but turned shape ", x.shape(), " into ", y.shape(), ".");
  return y.to(x.dtype());
}

/// The m-th derivative of `f` by `inputs[0]` over m!, for m from 0 to `degree`.
Tensors taylor_coefficients(const Program& f, const Tensors& inputs, int degree) {
  if (degree == 0) return f.replay(inputs);
  const auto lower = [&](const Tensor& x) {
    Tensors moved = inputs;
    moved[0] = x;
    return taylor_coefficients(f, moved, degree - 1);
  };
  auto [coefficients, slopes] = jvp(lower, std::make_tuple(inputs[0]), std::make_tuple(ones_like(inputs[0])));
  coefficients.push_back(slopes.back() / degree);
  return std::move(coefficients);
}

struct Expansion {
  Tensors coefficients;
  /// Those at nearby values of the differentiated tensors that f captures, if there are any. At the values themselves f
  /// may be simpler than its derivative by them, as x to the power p is at 2.
  Tensors nearby;
  Tensor noise;
  LAMINA_FIELDS(coefficients, nearby, noise);
};

Expansion expand_at(SpectralFunction f, const Tensor& x, int degree) {
  const Trace traced = trace(kName, {x}, [&](const Tensors& at) { return Tensors{call_elementwise(f, at[0])}; });
  Expansion expansion{
      .coefficients = taylor_coefficients(*traced.program, traced.inputs, degree), .nearby = {}, .noise = {}};

  Trace constant = traced;
  Tensors nudged = traced.inputs;
  for (size_t i = 0; i < nudged.size(); ++i) {
    if (derivative_order(nudged[i]) == 0) continue;
    const Tensor& captured = constant.inputs[i] = detach(nudged[i]);
    nudged[i] = captured + 1e-3 * where(eq(captured, 0), 1, captured);
  }
  if (std::ranges::any_of(traced.inputs, derivative_order)) {
    expansion.nearby = taylor_coefficients(*traced.program, nudged, degree);
  }
  expansion.noise =
      maximum(Jittered(kName, constant, random_key(0)).noise(), Jittered(kName, constant, random_key(1)).noise());
  return expansion;
}

Tensor expand_to_order(const Tensor& a, SpectralFunction f) {
  std::optional<Call> call(std::in_place, kName);
  const Tensor symmetric = symmetric_part(as_square_matrices(a));
  const Tensor constant = detach(symmetric);
  const auto [values, v] = linalg::eigh(constant);
  const Tensor nodes = values.to(kFloat64);
  const int order = values.numel() == 0 ? 0 : derivative_order(symmetric);
  call.reset();

  // Mapping keeps `f` from treating one eigenvalue differently from another.
  const VmapOptions over_nodes{.in_dims = -1, .out_dims = -1};
  if (order == 0) {
    const Tensor results = vmap(std::bind_front(call_elementwise, f), over_nodes)(nodes);
    call.emplace(kName);
    return matmul(v * as_row(results.to(v.dtype())), transposed(v));
  }
  const auto [coefficients, nearby, noise] =
      vmap([&](const Tensor& x) { return expand_at(f, x, degree_needed(order)); }, over_nodes)(nodes);

  call.emplace(kName);
  const Samples samples{nodes, coefficients, noise};
  Tensor radii = taylor_radii(samples);
  if (!nearby.empty()) radii = minimum(radii, taylor_radii({nodes, nearby, noise}));
  // The series takes E to be exactly symmetric.
  const Tensor e = symmetric_part(matmul(transposed(v), matmul(symmetric - constant, v)).to(kFloat64));
  const Tensor change = perturbation_series(samples, radii, e, order).to(v.dtype());
  return matmul(v * as_row(coefficients[0].to(v.dtype())) + matmul(v, change), transposed(v));
}

}  // namespace

Tensor apply_to_spectrum(const Tensor& a, SpectralFunction f) {
  LAMINA_WIDEN_HALVES(apply_to_spectrum, a, f);
  if (is_complex(a.dtype())) {
    // A Hermitian matrix acts on the two parts of a vector as this symmetric one does.
    const int64_t n = [&] {
      const Call call(kName);
      return as_square_matrices(a).size(-1);
    }();
    const Tensor both = apply_to_spectrum(cat({cat({real(a), -imag(a)}, -1), cat({imag(a), real(a)}, -1)}, -2), f);
    const Tensor left = narrow(both, -1, 0, n);
    return complex(narrow(left, -2, 0, n), narrow(left, -2, n, n));
  }
  if (!may_be_transformed_later()) return expand_to_order(a, f);
  std::optional<Call> call(std::in_place, kName);
  const Shape shape = as_square_matrices(a).shape();
  const TensorType eigenvalue{Shape(shape.begin(), shape.end() - 2), kFloat64};
  call.reset();
  StageOptions options = Stager::current()->options();
  options.is_isolated = false;
  Staged staged =
      stage(options, {&eigenvalue, 1}, [&](const Tensors& x) { return Tensors{call_elementwise(f, x[0])}; });
  call.emplace(kName);
  if (staged.draws > 0) fail(Cause::kFailedPrecondition, "f needs a key to draw random numbers.");
  const auto for_order = [program = std::make_shared<const Program>(std::move(staged.graph))](const Tensors& operands) {
    const auto unnamed = Call::pause();
    return Tensors{expand_to_order(operands[0], [&](const Tensor& x) {
      return program->replay(concatenated(Tensors{x}, sublist(operands, 1)))[0];
    })};
  };
  return by_derivative_order(for_order, concatenated(Tensors{a}, staged.captures))[0];
}

}  // namespace lamina::internal
