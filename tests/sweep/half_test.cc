// Runs every row on halves. The reference is the same row in float32.
#include <cmath>
#include <set>
#include <string>

#include "support/checks.h"
#include "support/sampler.h"
#include "sweep/subject.h"

namespace lamina::test {
namespace {

class HalfSweep : public testing::TestWithParam<NamedRow> {
 protected:
  Subject operation() const { return {GetParam().row->function, GetParam().row->inputs}; }

  Tensors draw_halves(const Subject& subject, DType half) {
    Tensors arguments;
    arguments.reserve(subject.inputs.size());
    for (const Input& input : subject.inputs) arguments.push_back(draw(sampler_, input));
    return converted(arguments, half);
  }

  /// Whether each element is within `roundings` of the half, at the size of the largest.
  static testing::AssertionResult agree(const Tensors& actual, const Tensors& expected, DType half, double roundings) {
    const double epsilon = half == kFloat16 ? 0x1p-10 : 0x1p-7;
    for (size_t i = 0; i < expected.size(); ++i) {
      const Tensor rounded = expected[i].to(actual[i].dtype());
      double largest = 0;
      for (const double value : values_of(rounded))
        largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
      if (auto result = near(values_of(actual[i]), values_of(rounded), roundings * epsilon * std::max(1.0, largest));
          !result)
        return result << " in result " << i << ", for " << half;
    }
    return testing::AssertionSuccess();
  }

 private:
  Sampler sampler_{GetParam().name};
};

/// The first row of an operation is a plain call of it, but for these, which prepare an input or add a float32 result.
bool is_one_operation(const NamedRow& named) {
  static const std::set<std::string> composed = {"linalg.cholesky",
                                                 "linalg.cholesky_ex",
                                                 "linalg.generalized_eigh",
                                                 "fft.fftfreq",
                                                 "fft.rfftfreq",
                                                 "linalg.eigh",
                                                 "linalg.eigvalsh",
                                                 "linalg.svd",
                                                 "to",
                                                 "zeros",
                                                 "ones",
                                                 "full",
                                                 "eye",
                                                 "arange",
                                                 "linspace",
                                                 "random_key"};
  return named.name.ends_with("_0") && std::ranges::count(schema::operations(), named.row->name) > 0 &&
         !composed.contains(named.row->name);
}

TEST_P(HalfSweep, AnOperationRoundsOnce) {
  if (!is_one_operation(GetParam())) return;
  for (const DType half : {kFloat16, kBFloat16}) {
    const Tensors arguments = draw_halves(operation(), half);
    Tensors expected = operation().f(converted(arguments, kFloat32));
    for (Tensor& y : expected) y = y.dtype() == kFloat32 ? y.to(half) : y;
    ASSERT_TRUE(same_outcome(operation().f(arguments), expected)) << half;
  }
}

TEST_P(HalfSweep, ValuesAndDerivativesAreNearThoseInFloat32) {
  constexpr double kRoundings = 4;
  for (const DType half : {kFloat16, kBFloat16}) {
    for (const Subject& subject : {operation(), reverse(operation()), forward(operation())}) {
      const Tensors arguments = draw_halves(subject, half);
      ASSERT_TRUE(agree(subject.f(arguments), subject.f(converted(arguments, kFloat32)), half, kRoundings));
    }
  }
}

TEST_P(HalfSweep, MappedCompiledAndJittedMatchEager) {
  const DType half = GetParam().name.size() % 2 == 0 ? kFloat16 : kBFloat16;
  const Subject pullback = reverse(operation());
  const Function both = [&](const Tensors& all) {
    Tensors results = pullback.f(all);
    for (const Tensor& y : operation().f(picked(all, first_positions(operation().inputs.size())))) results.push_back(y);
    return results;
  };
  const std::vector<Tensors> examples = {draw_halves(pullback, half), draw_halves(pullback, half)};
  const Tensors batch = tree_stack(examples);
  const Tensors expected = tree_stack(std::vector{both(examples[0]), both(examples[1])});
  const Function each = vmap(both);
  const internal::Tuning forced = kTunings[1];
  ASSERT_TRUE(agree(each(batch), expected, half, 1));
  ASSERT_TRUE(agree(internal::call_compiled(forced, nullptr, each, batch), expected, half, 1));
  ASSERT_TRUE(agree(internal::jit_with(with_machine_code(forced), each, batch)(batch), expected, half, 1));
}

INSTANTIATE_TEST_SUITE_P(, HalfSweep, testing::ValuesIn(named_rows(true)), testing::PrintToStringParamName());

}  // namespace
}  // namespace lamina::test
