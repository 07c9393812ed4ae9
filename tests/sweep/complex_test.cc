// Runs every row on complex tensors. It must either refuse them by name, or extend its real self with right
// derivatives.
#include <lamina/tensor/graph/flags.h>

#include "sweep/subject.h"

namespace lamina::test {
namespace {

class ComplexSweep : public testing::TestWithParam<NamedRow> {
 protected:
  /// Arguments near the real axis.
  Tensors draw_complex(double height) {
    Tensors arguments;
    for (const Input& input : GetParam().row->inputs) {
      const Tensor x = draw(sampler_, input);
      arguments.push_back(is_floating(x) ? complex(x, height * sampler_.uniform(x.shape(), kFloat64, 0.2, 1)) : x);
    }
    return arguments;
  }

 private:
  Sampler sampler_{GetParam().name};
};

Tensors as_reals(Tensors tensors) {
  for (Tensor& x : tensors) x = is_complex(x.dtype()) ? view_as_real(x) : x;
  return tensors;
}

TEST_P(ComplexSweep, IsRefusedOrRightUnderEveryTransform) {
  const Row& row = *GetParam().row;
  const Tensors arguments = draw_complex(0.1);
  const absl::StatusOr<Tensors> results = try_call(row.function, arguments);
  if (!results.ok()) {
    EXPECT_NE(results.status().message().find("complex"), std::string::npos) << results.status();
    return;
  }
  const Tensors on_axis = draw_complex(0);
  Tensors reals = on_axis;
  for (Tensor& x : reals) x = lamina::real(x);
  const Tensors expected = row.function(reals);
  for (size_t i = 0; const Tensor& y : row.function(on_axis)) {
    // Factors have arbitrary signs.
    const auto comparable = [&](const Tensor& x) {
      return values_of(row.name == "linalg.qr" ? abs(x) : lamina::real(x));
    };
    EXPECT_TRUE(near(comparable(y), comparable(expected[i++]), 1e-6));
  }

  const auto has_slope = [](const Tensor& x) { return internal::is_inexact(x.dtype()) && x.numel() > 0; };
  const bool is_smooth = row.derivative == kOfTheValues && std::ranges::any_of(*results, has_slope) &&
                         std::ranges::any_of(arguments, has_slope);
  if (is_smooth) {
    EXPECT_TRUE(gradcheck(row.function, std::make_tuple(arguments)));
  }

  const Subset varied = floating_positions(row.inputs);
  const Function with_gradients = [&](const Tensors& x) {
    const auto [values, pullback] = vjp(restricted(row.function, x, varied), picked(x, varied));
    return as_reals(internal::concatenated(values, std::get<0>(pullback(values))));
  };
  const Tensors others = draw_complex(0.1);
  const Tensors batch = tree_stack(std::vector{arguments, others});
  const Tensors each = tree_stack(std::vector{with_gradients(arguments), with_gradients(others)});
  const Function mapped = vmap(with_gradients);
  EXPECT_TRUE(same_outcome(try_call(mapped, batch), each));
  EXPECT_TRUE(same_outcome(internal::call_compiled(kTunings[1], nullptr, mapped, batch), each));
  EXPECT_TRUE(same_outcome(internal::jit_with(with_machine_code(kTunings[1]), mapped, batch)(batch), each));
}

TEST_P(ComplexSweep, OnlyFactoriesFollowTheDefaultDtype) {
  Tensors arguments = draw_complex(0);
  for (Tensor& x : arguments) x = is_complex(x.dtype()) ? lamina::real(x).to(kFloat32) : x;
  const Tensors before = GetParam().row->function(arguments);
  set_default_dtype(kFloat64);
  const absl::StatusOr<Tensors> after = try_call(GetParam().row->function, arguments);
  set_default_dtype(kFloat32);
  static const std::set<std::string> factories = {"zeros", "ones", "full", "eye", "arange", "linspace", "random_key"};
  if (factories.contains(GetParam().row->name)) {
    EXPECT_EQ(after->front().dtype(), kFloat64);
  } else {
    EXPECT_TRUE(same_outcome(after, before));
  }
}

INSTANTIATE_TEST_SUITE_P(, ComplexSweep, testing::ValuesIn(named_rows(true)), testing::PrintToStringParamName());

}  // namespace
}  // namespace lamina::test
