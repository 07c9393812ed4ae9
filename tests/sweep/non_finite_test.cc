// No operation or derivative hangs or crashes on NaN, infinity, or numbers whose squares overflow.
#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>

#include "support/checks.h"
#include "sweep/subject.h"

namespace lamina::test {
namespace {

std::vector<double> extremes_of(DType dtype) {
  return {NAN, INFINITY, -INFINITY, dtype == kFloat32 ? FLT_MAX : DBL_MAX};
}

/// `x` with `value` at one row-major `position`, or everywhere if that is negative.
Tensor spoiled(const Tensor& x, double value, int64_t position) {
  Numbers values = values_of(x);
  for (int64_t i = 0; i < x.numel(); ++i) values[i] = position < 0 || i == position ? value : values[i];
  return tensor(values, x.shape()).to(x.dtype());
}

/// Runs `f` and both its derivatives at `x`. Either it is refused, or all have the shapes that they have at `usual`.
/// Gives whether it ran.
bool runs_or_refuses(const std::function<Tensors(const Tensor&)>& f, const Tensor& x, const Tensors& usual) {
  try {
    const Tensors values = f(x);
    const Tensors tangents = jvp(f, std::make_tuple(x), std::make_tuple(ones_like(x))).second;
    const Tensor gradient = std::get<0>(vjp(f, x).second(tree_map(ones_like, values)));
    for (size_t i = 0; i < usual.size(); ++i) {
      EXPECT_EQ(values[i].shape(), usual[i].shape());
      EXPECT_EQ(tangents[i].shape(), usual[i].shape());
    }
    EXPECT_EQ(gradient.shape(), x.shape());
    return true;
  } catch (const Error&) {
    return false;
  }
}

TEST(NonFinite, EveryRowRunsOrRefuses) {
  int64_t calls = 0;
  int64_t ran = 0;
  for (const Row& row : all_rows()) {
    // A user's own loop may well go on for ever.
    if (row.name == "while_loop") continue;
    SCOPED_TRACE(row.name);
    Sampler sampler(row.name);
    for (const DType dtype : {kFloat32, kFloat64}) {
      Tensors arguments;
      for (const Input& input : row.inputs) {
        const Tensor x = draw(sampler, input);
        arguments.push_back(is_floating_point(x.dtype()) ? x.to(dtype) : x);
      }
      const Tensors usual = row.function(arguments);
      for (size_t i = 0; i < arguments.size(); ++i) {
        if (arguments[i].dtype() != dtype) continue;
        const auto f = [&](const Tensor& x) {
          Tensors changed = arguments;
          changed[i] = x;
          return row.function(changed);
        };
        for (const double value : extremes_of(dtype)) {
          for (const int64_t position : {int64_t{-1}, sampler.below(arguments[i].numel())}) {
            ran += runs_or_refuses(f, spoiled(arguments[i], value, position), usual) ? 1 : 0;
            ++calls;
          }
        }
      }
    }
  }
  EXPECT_GT(ran, calls * 9 / 10);
}

bool are_all_zero(const Tensors& tensors) {
  return std::ranges::all_of(tensors, [](const Tensor& x) { return values_of(x) == Numbers(x.numel()); });
}

TEST(NonFinite, StrongZerosPassThroughEveryRow) {
  for (const NamedRow& named : named_rows(/*only_floating=*/true)) {
    // A custom rule is the user's own arithmetic.
    if (named.row->name == "while_loop" || named.row->name == "custom_op") continue;
    const Subject operation{strong_zeros(named.row->function), named.row->inputs};
    Sampler sampler(named.name);
    for (const Subject& derivative : {reverse(operation), forward(operation)}) {
      for (const size_t spoilt : floating_positions(operation.inputs)) {
        for (const double value : Numbers{NAN, INFINITY, -INFINITY, 0}) {
          Tensors arguments;
          for (const Input& input : derivative.inputs) arguments.push_back(draw(sampler, input));
          for (size_t i = operation.inputs.size(); i < arguments.size(); ++i) arguments[i] = zeros_like(arguments[i]);
          arguments[spoilt] = full_like(arguments[spoilt], value);
          const absl::StatusOr<Tensors> results = try_call(derivative.f, arguments);
          EXPECT_TRUE(!results.ok() || are_all_zero(*results)) << named.name << " at " << value;
        }
      }
    }
  }
}

TEST(NonFinite, LinearAlgebraRunsOrRefusesWithAndWithoutLapack) {
  using namespace linalg;
  const std::vector<std::pair<const char*, Function>> functions = {
      {"solve", OP(solve(x[0], x[0]))},
      {"solve_triangular", OP(solve_triangular(x[0], x[0], {.upper = false}))},
      {"cholesky_solve", OP(cholesky_solve(x[0], x[0]))},
      {"inv", OP(inv(x[0]))},
      {"pinv", OP(pinv(x[0]))},
      {"lstsq", OP(lstsq(x[0], x[0]))},
      {"det", OP(det(x[0]))},
      {"slogdet", OP(slogdet(x[0]))},
      {"matrix_exp", OP(matrix_exp(x[0]))},
      {"matrix_function", OP(matrix_function(x[0], sin))},
      {"cholesky", OP(cholesky(x[0]))},
      {"qr", OP(qr(x[0]))},
      {"eigh", OP(eigh(x[0]))},
      {"eigvalsh", OP(eigvalsh(x[0]))},
      {"svd", OP(svd(x[0]))},
      {"svdvals", OP(svdvals(x[0]))},
      {"matrix_norm", OP(matrix_norm(x[0], 2))},
  };
  Sampler sampler("matrices");
  // LAPACK takes over after 6 for eigh and svd, after 8 for products and after 16 for the rest, and itself changes
  // method after 25.
  for (const int64_t size : {6, 7, 16, 17, 27}) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      const Tensor a = eye(size, dtype) + sampler.uniform({size, size}, dtype, -0.01, 0.01);
      for (const auto& [name, function] : functions) {
        SCOPED_TRACE(std::string(name) + " of size " + std::to_string(size));
        const auto f = [&run = function](const Tensor& x) { return run({x}); };
        const Tensors usual = f(a);
        ASSERT_TRUE(runs_or_refuses(f, a, usual));
        for (const double value : extremes_of(dtype)) {
          for (const int64_t position : {int64_t{-1}, int64_t{0}, size * (size - 1), size * size - 1}) {
            runs_or_refuses(f, spoiled(a, value, position), usual);
          }
        }
        // A NaN on the diagonal, which every one of these reads, is never lost.
        const absl::StatusOr<Tensors> results = try_call(f, spoiled(a, NAN, 0));
        EXPECT_TRUE(!results.ok() || any(isnan(results->front())).item<bool>());
      }
    }
  }
}

}  // namespace
}  // namespace lamina::test
