#pragma once

#include <absl/functional/function_ref.h>
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <functional>
#include <string>
#include <vector>

#include "support/machine_code.h"

// Assertions for EXPECT_TRUE. They read values through `to_vector`, and rely on none of lamina's comparisons.
namespace lamina::test {

using Numbers = std::vector<double>;
using Tensors = std::vector<Tensor>;

inline Numbers values_of(const Tensor& x) { return x.to_vector<double>(); }

/// Whether each |actual - expected| <= tolerance (1 + |expected|). NaNs and infinities must match.
testing::AssertionResult near(const Numbers& actual, const Numbers& expected, double tolerance);

/// Whether each element is within `tolerance` of its own expected size, so that a zero must be exact.
testing::AssertionResult has_digits(const Tensor& x, const Numbers& expected, double tolerance = 1e-5);

/// Whether `x` has this shape and these values, up to the rounding of its dtype.
testing::AssertionResult holds(const Tensor& x, const Shape& shape, const Numbers& values);

/// Whether the shapes, dtypes and values agree, up to the rounding of the dtype.
testing::AssertionResult matches(const Tensor& actual, const Tensor& expected);

using TreeFunction = std::function<Tensors(const Tensors&)>;

/// Whether two calls gave results that match, or the same error.
testing::AssertionResult same_outcome(const absl::StatusOr<Tensors>& actual, const absl::StatusOr<Tensors>& expected);

/// The usual costs, and every optimisation forced.
inline constexpr std::array<internal::Tuning, 2> kTunings = {{{}, {.ignores_cost = true}}};

/// Whether `f` has the same outcome under `compile`, or under `jit`, as without, for each of `kTunings`.
testing::AssertionResult compiles_faithfully(const TreeFunction& f, const Tensors& arguments);
testing::AssertionResult jits_faithfully(const TreeFunction& f, const Tensors& arguments);

/// The most bytes of tensors that `body` adds at once.
size_t peak_bytes_of(absl::FunctionRef<void()> body);

/// Whether `body` throws an `Error` whose message contains `text`.
testing::AssertionResult throws(absl::FunctionRef<void()> body, const std::string& text);

}  // namespace lamina::test

#define EXPECT_ERROR(expression, text) EXPECT_TRUE(::lamina::test::throws([&] { (void)(expression); }, text))
