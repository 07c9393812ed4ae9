#include "support/checks.h"

#include <lamina/transforms/compiler/tuning.h>

#include <cmath>

namespace lamina::test {
namespace {

/// Seeds the generator before each test, so that none depends on chance or on the tests before it.
class SeedEachTest final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { manual_seed(0); }
};

[[maybe_unused]] const bool kTestsAreSeeded =
    (testing::UnitTest::GetInstance()->listeners().Append(new SeedEachTest), true);

}  // namespace

using testing::AssertionFailure, testing::AssertionResult, testing::AssertionSuccess;

AssertionResult near(const Numbers& actual, const Numbers& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return AssertionFailure() << actual.size() << " values instead of " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const double a = actual[i];
    const double e = expected[i];
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (std::isfinite(e) && std::abs(a - e) <= tolerance * (1 + std::abs(e))) continue;
    return AssertionFailure() << "element " << i << " is " << a << " instead of " << e;
  }
  return AssertionSuccess();
}

AssertionResult has_digits(const Tensor& x, const Numbers& expected, double tolerance) {
  const Numbers actual = values_of(x);
  if (actual.size() != expected.size()) return AssertionFailure() << "the shape is " << x.shape();
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i] || std::abs(actual[i] / expected[i] - 1) <= tolerance) continue;
    return AssertionFailure() << "element " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return AssertionSuccess();
}

AssertionResult holds(const Tensor& x, const Shape& shape, const Numbers& values) {
  if (x.shape() != shape) return AssertionFailure() << "the shape is " << x.shape() << " instead of " << shape;
  const double rounding = x.dtype() == kFloat32 ? 1e-5 : 1e-11;
  return near(values_of(x), values, is_floating_point(x.dtype()) ? rounding : 0);
}

AssertionResult matches(const Tensor& actual, const Tensor& expected) {
  if (actual.dtype() != expected.dtype()) {
    return AssertionFailure() << "the dtype is " << actual.dtype() << " instead of " << expected.dtype();
  }
  if (is_complex(actual.dtype())) return matches(view_as_real(actual), view_as_real(expected));
  // A double cannot tell all int64 values apart.
  if (actual.dtype() == kInt64 && actual.to_vector<int64_t>() != expected.to_vector<int64_t>()) {
    return AssertionFailure() << actual << " instead of " << expected;
  }
  return holds(actual, expected.shape(), values_of(expected));
}

AssertionResult same_outcome(const absl::StatusOr<Tensors>& actual, const absl::StatusOr<Tensors>& expected) {
  if (actual.status() != expected.status())
    return AssertionFailure() << actual.status() << " instead of " << expected.status();
  if (!expected.ok()) return AssertionSuccess();
  if (actual->size() != expected->size()) return AssertionFailure() << "the number of results differs";
  for (size_t i = 0; i < expected->size(); ++i) {
    if (AssertionResult result = matches(actual->at(i), expected->at(i)); !result) return result << " in result " << i;
  }
  return AssertionSuccess();
}

AssertionResult compiles_faithfully(const TreeFunction& f, const Tensors& arguments) {
  const auto expected = try_call(f, arguments);
  for (const internal::Tuning tuning : kTunings) {
    const auto actual = try_call([&] { return internal::call_compiled(tuning, nullptr, f, arguments); });
    if (AssertionResult result = same_outcome(actual, expected); !result) {
      return actual.ok() ? result << " of\n" << explain(f, arguments).optimized.text : result;
    }
  }
  return AssertionSuccess();
}

AssertionResult jits_faithfully(const TreeFunction& f, const Tensors& arguments) {
  const auto expected = try_call(f, arguments);
  for (const internal::Tuning tuning : kTunings) {
    const auto actual =
        try_call([&] { return internal::jit_with(with_machine_code(tuning), f, arguments)(arguments); });
    if (AssertionResult result = same_outcome(actual, expected); !result) {
      return result << (tuning.ignores_cost ? ", under jit with every optimisation" : ", under jit");
    }
  }
  return AssertionSuccess();
}

size_t peak_bytes_of(absl::FunctionRef<void()> body) {
  const size_t before = memory_stats().current_bytes;
  reset_peak_memory();
  body();
  return memory_stats().peak_bytes - before;
}

AssertionResult throws(absl::FunctionRef<void()> body, const std::string& text) {
  try {
    body();
  } catch (const Error& error) {
    if (std::string(error.what()).find(text) != std::string::npos) return AssertionSuccess();
    return AssertionFailure() << "the message is: " << error.what();
  }
  return AssertionFailure() << "nothing was thrown";
}

}  // namespace lamina::test
