#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <span>
#include <vector>

#include "support/checks.h"

namespace lamina::test {
namespace {

using testing::HasSubstr;

auto scaled_roots() {
  const auto f = [](const Tensor& x, const Tensor& scale) {
    check(all(x >= 0), "x must not be negative");
    return std::pair(scale * sqrt(x), argmax(x));
  };
  return jit(f, zeros({3}, kFloat64), tensor(1.0));
}

TEST(RealTime, WorksOnTheCallersArrays) {
  RealTimeFunction f(scaled_roots());
  const std::array x = {4.0, 9.0, 1.0};
  std::vector<double> y(3);
  int64_t largest = 0;
  ASSERT_TRUE(f(x, 2.0, y, largest).ok());
  EXPECT_EQ(y, (Numbers{4, 6, 2}));
  EXPECT_EQ(largest, 1);
  EXPECT_STREQ(f(std::array{1.0, -1.0, 1.0}, 2.0, y, largest).message(), "check: x must not be negative");
}

TEST(RealTime, RefusesArraysThatDoNotFit) {
  RealTimeFunction f(scaled_roots());
  std::array<double, 5> x{};
  std::array<double, 3> y{};
  int64_t largest = 0;
  const std::span<double> first = std::span(x).first(3);
  EXPECT_THAT(f(first, 2.0, y).message(), HasSubstr("expected 2 arrays for the arguments, and then 2"));
  EXPECT_THAT(f(x, 2.0, y, largest).message(), HasSubstr("array 0, for argument 0, must hold 3 of float64"));
  EXPECT_THAT(f(first, 2.0F, y, largest).message(), HasSubstr("array 1, for argument 1, must hold 1 of float64"));
  EXPECT_THAT(f(first, 2.0, std::span(x).last(3), largest).message(), HasSubstr("overlap no other"));
  EXPECT_THAT(f(first, 2.0, std::as_const(y), largest).message(), HasSubstr("must be writable"));
}

TEST(RealTime, DoesWhatWouldElseGoToTheKernels) {
  const Tensor weight = randn({70, 50}, kFloat64);
  const auto f = [&](const Tensor& x) {
    return linalg::inv(softmax(linear(x, weight), 1)[{Slice(0, 20), Slice(0, 20)}] + eye(20, kFloat64));
  };
  const Tensor x = randn({40, 50}, kFloat64);
  std::vector<double> y(400);
  ASSERT_TRUE(RealTimeFunction(jit(f, x))(x.to_vector<double>(), y).ok());
  EXPECT_TRUE(holds(f(x), {20, 20}, y));
}

TEST(RealTime, TakesWhatHidesAnEmptyTensorOrALongSort) {
  const Tensor places = remainder(7 * arange(40, kInt64), 30);
  const auto f = grad([&](const Tensor& x) {
    return sum(sin(index_put(zeros({30}, kFloat64), {places}, x))) + sum(prod(unsqueeze(pad(x, {1, 0}), 1), 1));
  });
  const Tensor x = linspace(0, 1, 40, kFloat64);
  std::vector<double> y(40);
  ASSERT_TRUE(RealTimeFunction(jit(f, x))(x.to_vector<double>(), y).ok());
  EXPECT_TRUE(holds(f(x), {40}, y));
}

TEST(Standalone, RefusesByNameWhatNeedsTheLibrary) {
  const Tensor x = eye(3);
  const std::string path = testing::TempDir() + "refused";
  EXPECT_ERROR(RealTimeFunction(jit([](const Tensor& a) { return linalg::eigvalsh(a); }, x)),
               "RealTimeFunction: linalg::eigvalsh needs");
  EXPECT_ERROR(RealTimeFunction(jit([](const Tensor& a) { return a + rand({}); }, x)), "Pass a key");
  EXPECT_ERROR(export_c(jit([](const Tensor& a) { return debug_print("a", a), a; }, x), path),
               "export_c: debug_print needs");
  EXPECT_ERROR(export_c(jit(erfinv, x), path), "export_c: erfinv needs");
  EXPECT_FALSE(std::filesystem::exists(path + ".o") || std::filesystem::exists(path + ".h"));
}

TEST(Standalone, RefusesANameThatCWouldMisread) {
  const auto f = jit(sin, ones({3}));
  for (const char* name : {"", "f.o", "2f", "my function", "f(){}", "é"})
    EXPECT_ERROR(export_c(f, testing::TempDir() + name), "names the function");
  for (const char* name : {"int", "class", "sinf", "memcpy", "int32_t"})
    EXPECT_ERROR(export_c(f, testing::TempDir() + name), "Choose another");
  EXPECT_ERROR(export_c(f, testing::TempDir() + "f", {.cpu = "pentium9"}), "Choose from native");
}

}  // namespace
}  // namespace lamina::test
