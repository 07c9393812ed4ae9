// Holds sparse derivatives and Taylor mode of every row against the dense and nested ones.
#include "support/scaling.h"

#include "sweep/subject.h"

namespace lamina::test {
namespace {

/// A row as a function from one vector to another.
class ScalingSweep : public testing::TestWithParam<NamedRow> {
 protected:
  Tensors draw_all() {
    Tensors arguments;
    for (const Input& input : row_.inputs) arguments.push_back(draw(sampler_, input));
    return arguments;
  }

  Tensor like_x() { return sampler_.uniform(x_.shape(), kFloat64, -1, 1); }

  const Row& row_ = *GetParam().row;
  Sampler sampler_{GetParam().name};
  const Subset varied_ = floating_positions(row_.inputs);
  const Tensors arguments_ = draw_all();
  const Tensor x_ = ravel(picked(arguments_, varied_)).first;
  const VectorFunction f_ = [this, unravel = ravel(picked(arguments_, varied_)).second](const Tensor& x) {
    return ravel(row_.function(replaced(arguments_, varied_, unravel(x)))).first.to(kFloat64);
  };
};

TEST_P(ScalingSweep, SparseEqualsDense) {
  const Tensor elsewhere = ravel(picked(draw_all(), varied_)).first;
  EXPECT_TRUE(sparse_equals_dense(f_, x_, elsewhere));
  EXPECT_TRUE(
      sparse_equals_dense([&](const Tensor& x) { return sum(sin(f_(x))); }, x_, elsewhere, /*is_hessian=*/true));
}

TEST_P(ScalingSweep, JetEqualsNestedJvp) {
  const Tensors series = {like_x(), like_x(), like_x(), like_x()};
  // Rounding to float32 on the way would swamp the comparison.
  if (row_.name != "to") {
    EXPECT_TRUE(jet_equals_nested_jvp(f_, x_, series));
  }
  const auto terms = [&](const Tensor& x) { return stack(jet(f_, x, series).second); };
  const auto staged_terms = [&](const Tensor& x) {
    return stack(jet(internal::jit_with({}, f_, x_), x, series).second);
  };
  EXPECT_TRUE(near(values_of(staged_terms(x_)), values_of(terms(x_)), 1e-6));
}

TEST_P(ScalingSweep, TheLaplacianIsTheHessiansTrace) {
  if (x_.numel() == 0) {
    EXPECT_ERROR(laplacian(f_)(x_), "no elements");
    return;
  }
  const Tensor expected = sum(diagonal(jacfwd(jacfwd(f_))(x_), 0, -2, -1), -1);
  EXPECT_TRUE(near(values_of(laplacian(f_)(x_)), values_of(expected), 1e-6));
  EXPECT_TRUE(near(values_of(laplacian(internal::jit_with({}, f_, x_))(x_)), values_of(expected), 1e-6));
}

TEST_P(ScalingSweep, LinearizeEqualsJvp) {
  const Tensor direction = like_x();
  const auto [y, push] = linearize(f_, x_);
  const auto [value, tangent] = jvp(f_, std::make_tuple(x_), std::make_tuple(direction));
  EXPECT_TRUE(matches(y, value));
  EXPECT_TRUE(matches(push(direction), tangent));
}

INSTANTIATE_TEST_SUITE_P(, ScalingSweep, testing::ValuesIn(named_rows(true)), testing::PrintToStringParamName());

}  // namespace
}  // namespace lamina::test
