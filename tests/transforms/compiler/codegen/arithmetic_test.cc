#include <gtest/gtest.h>
#include <lamina/lamina.h>
#include <lamina/tensor/dispatch/dispatch.h>

#include <cfloat>
#include <cmath>
#include <vector>

#include "support/checks.h"

namespace lamina::test {
namespace {

using internal::Binary;
using internal::Code;
using internal::Unary;

std::vector<Code> runnable_codes() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return {Code::kNative, Code::kAvx2, Code::kBaseline};
#endif
  return {Code::kNative};
}

/// Special values and their neighbours, with both signs, and a spread of ordinary ones.
Tensor awkward_numbers(DType dtype) {
  const bool is_wide = dtype == kFloat64;
  Numbers numbers = {NAN};
  for (const double size : {0.0, 1e-30, 1e-8, 0.3, 0.5, 0.999, 1.0, 1.001, 1.5, 2.0, 2.5, 7.0, 30.0, 80.0, 1e4, 1e20,
                            is_wide ? DBL_MAX : FLT_MAX, is_wide ? DBL_MIN : FLT_MIN, double{INFINITY}}) {
    numbers.insert(numbers.end(), {size, -size});
  }
  return tensor(numbers).to(dtype);
}

/// Whether each element has the digits of the kernel's. Results that underflow need only be tiny.
testing::AssertionResult agrees_closely(const Tensor& actual, const Tensor& expected) {
  const bool is_wide = expected.dtype() == kFloat64;
  const Numbers ours = values_of(actual);
  const Numbers theirs = values_of(expected);
  for (size_t i = 0; i < ours.size(); ++i) {
    const double tolerance = is_wide ? 1e-12 * std::abs(theirs[i]) + 1e-290 : 2e-5 * std::abs(theirs[i]) + 1e-33;
    const bool is_same = std::isfinite(theirs[i])
                             ? std::abs(ours[i] - theirs[i]) <= tolerance
                             : ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]));
    if (!is_same) return testing::AssertionFailure() << "element " << i << " is " << ours[i] << ", not " << theirs[i];
  }
  return testing::AssertionSuccess();
}

/// Compares each result of `f` with the kernels', on every processor.
void expect_like_kernels(const TreeFunction& f, const Tensors& arguments, const std::vector<const char*>& names) {
  // One sum ties the results together, so that they are compiled at once.
  const auto tied = [&](const Tensors& x) {
    Tensors results = f(x);
    Tensor total = zeros({});
    for (const Tensor& result : results) total += result.to(kFloat32);
    results.push_back(total);
    return results;
  };
  const Tensors expected = f(arguments);
  for (const Code code : runnable_codes()) {
    const Tensors actual = internal::jit_with({.ignores_cost = true, .code = code}, tied, arguments)(arguments);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(agrees_closely(actual[i], expected[i]))
          << names[i] << " of " << arguments[0].dtype() << " for " << processor_for(code);
  }
}

template <class P>
void expect_all_like_kernels(const Tensors& operands) {
  using internal::Domain;
  const DType dtype = operands[0].dtype();
  std::vector<P> primitives;
  std::vector<const char*> names;
  for (size_t i = 0; i < std::size(P::kRows); ++i) {
    const auto [name, domain] = P::kRows[i];
    const bool suits =
        domain == Domain::kFloats ? is_floating_point(dtype) && !std::string_view(name).starts_with("nth_") &&
                                        !std::string_view(name).ends_with("_quantile")
        : domain == Domain::kKeys ? dtype == kInt64
                                  : dtype != kBool || domain == Domain::kAny || domain == Domain::kComparison;
    if (!suits) continue;
    primitives.push_back({static_cast<typename P::Function>(i)});
    names.push_back(name);
  }
  const auto apply_all = [&](const Tensors& x) {
    Tensors results;
    for (const P& primitive : primitives) results.push_back(internal::apply_to_all(primitive, x)[0]);
    return results;
  };
  expect_like_kernels(apply_all, operands, names);
}

TEST(GeneratedArithmetic, GivesTheKernelsFloatsAtSpecialValues) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor x = awkward_numbers(dtype);
    expect_all_like_kernels<Unary>({x});
    expect_all_like_kernels<Binary>({unsqueeze(x, 1), x});
  }
}

TEST(GeneratedArithmetic, GivesTheKernelsIntegersAtTheirLimits) {
  const Tensor numbers = tensor({INT64_MIN, int64_t{INT32_MIN}, int64_t{-7}, int64_t{-1}, int64_t{1}, int64_t{2},
                                 int64_t{255}, INT64_MAX, int64_t{0}});
  for (const DType dtype : {kBool, kUInt8, kInt32, kInt64}) {
    const Tensor x = numbers.to(dtype);
    expect_all_like_kernels<Unary>({x});
    expect_all_like_kernels<Binary>({unsqueeze(x, 1), dtype == kBool ? x : where(eq(x, 0), 3, x)});
  }
}

TEST(GeneratedArithmetic, ConvertsAsTheKernelsDo) {
  const auto to_all = [](const Tensors& x) {
    Tensors results;
    for (const DType dtype : std::span(internal::kAllDTypes).first<8>()) results.push_back(x[0].to(dtype));
    return results;
  };
  for (const DType dtype : std::span(internal::kAllDTypes).first<8>())
    expect_like_kernels(to_all, {awkward_numbers(kFloat64).to(dtype)},
                        {"bool", "uint8", "int32", "int64", "float32", "float64", "float16", "bfloat16"});
}

TEST(GeneratedArithmetic, DrawsTheKernelsRandomNumbers) {
  const auto draw = [](const Tensors& x) {
    return Tensors{rand(x[0], {37}), rand(x[0], {37}, kFloat64), randn(x[0], {37}, kFloat64)};
  };
  expect_like_kernels(draw, {random_key(5)}, {"rand", "rand", "randn"});
}

TEST(GeneratedArithmetic, DropsOnlyTheZerosOfADerivative) {
  const Tensor x = tensor({INFINITY, 1.0});
  const auto masked = [](const Tensor& y) { return y * tensor({0.0, 1.0}) + 1; };
  EXPECT_TRUE(holds(jit(masked, x)(x), {2}, {NAN, 2}));
  const auto reciprocal_of_sum = [](const Tensor& y) { return 1 / (y + zeros({2}, kFloat64)); };
  EXPECT_TRUE(holds(jit(reciprocal_of_sum, x)(tensor({-0.0, 1.0})), {2}, {INFINITY, 1}));
  EXPECT_TRUE(holds(jit(jacfwd(sqrt), x)(tensor({0.0, 4.0})), {2, 2}, {INFINITY, 0, 0, 0.25}));
}

TEST(GeneratedArithmetic, DoesNotFuseTheUsersProductsAndSums) {
  const auto difference = [](const Tensor& a, const Tensor& b) { return a * a - b * b; };
  const Tensor x = linspace(0.1, 0.9, 33, kFloat64);
  EXPECT_TRUE(has_digits(jit(difference, x, x)(x, x), Numbers(33, 0)));
}

}  // namespace
}  // namespace lamina::test
