#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

/// The sum of the squared distances from each of `x[0]` to the nearest of `x[1]`.
Tensor nearest_distances(const Tensors& x) { return sum(amin(sum(square(unsqueeze(x[0], 1) - x[1]), -1), 1)); }

TEST(ChosenElements, GiveTheDerivativesOfAMinimumWithAndWithoutTies) {
  Sampler sampler("nearest");
  const Tensor points = sampler.uniform({37, 3});
  const Tensor sites = sampler.uniform({100, 3});
  const auto both_modes = [](const Tensors& x) {
    Tensors results = grad(nearest_distances)(x);
    results.push_back(
        jvp(nearest_distances, std::make_tuple(x), std::make_tuple(Tensors{cos(x[0]), sin(x[1])})).second);
    return results;
  };
  EXPECT_TRUE(jits_faithfully(both_modes, {points, sites}));
  EXPECT_TRUE(jits_faithfully(both_modes, {points, cat({sites, sites})}));
  EXPECT_TRUE(jits_faithfully(both_modes, {points, index_put(sites, {4, 1}, tensor(NAN, kFloat64))}));
}

TEST(ChosenElements, SpareTheGradientOfAMinimumAllPairs) {
  const Tensors x = {rand({400, 3}, kFloat64), rand({2000, 3}, kFloat64)};
  const auto gradient = jit(grad(nearest_distances), x);
  gradient(x);
  EXPECT_LT(peak_bytes_of([&] { gradient(x); }), 400 * 2000 * sizeof(double));
}

TEST(ChosenElements, AreAllThatALookupComputes) {
  const auto f = [](const Tensor& table, const Tensor& rows) { return sum(square(exp(2 * table)[rows])); };
  const Tensor table = rand({50'000, 3}, kFloat64);
  const Tensor rows = tensor({7, -1, 7});
  const auto value = jit(f, table, rows);
  EXPECT_TRUE(matches(value(table, rows), f(table, rows)));
  EXPECT_LT(peak_bytes_of([&] { value(table, rows); }), 10'000);
  EXPECT_TRUE(matches(jit(grad(f), table, rows)(table, rows), grad(f)(table, rows)));
  EXPECT_ERROR(value(table, tensor({7, 50'000, 7})), "index 50000 is out of range");
}

}  // namespace
}  // namespace lamina::test
