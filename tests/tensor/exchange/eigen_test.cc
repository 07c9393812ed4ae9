#include <lamina/tensor/exchange/eigen.h>

#include "support/checks.h"

namespace lamina::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using RowMajorMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

MatrixXd counting_matrix() { return MatrixXd{{0, 1, 2}, {3, 4, 5}}; }
Tensor counting_tensor() { return reshape(arange(6, kFloat64), {2, 3}); }

const double* address_of_first(const Tensor& x) {
  return contiguous_data<double>(x.dim() == 1 ? x[0] : x[0][0]).data();
}

TEST(ViewFromEigen, ViewsNamedMatricesBlocksAndMaps) {
  const auto expect_view = [](const auto& m, const Shape& shape, const Numbers& values) {
    EXPECT_TRUE(holds(view_from_eigen(m), shape, values));
    EXPECT_EQ(address_of_first(view_from_eigen(m)), m.data());
  };
  const MatrixXd m = counting_matrix();
  expect_view(m, {2, 3}, {0, 1, 2, 3, 4, 5});
  expect_view(m.block(0, 1, 2, 2), {2, 2}, {1, 2, 4, 5});
  expect_view(m.row(1), {3}, {3, 4, 5});
  expect_view(Eigen::Vector2d(7, 8), {2}, {7, 8});
  expect_view(Eigen::Map<const RowMajorMatrix>(m.data(), 3, 2), {3, 2}, {0, 3, 1, 4, 2, 5});
}

TEST(FromEigen, CopiesExpressionsAndTemporaries) {
  MatrixXd m = counting_matrix();
  const auto squares = m.array().square();
  const Tensor expression = from_eigen(squares);
  const Tensor whole = from_eigen(counting_matrix());
  const Tensor part = from_eigen(m.row(1));
  m.setZero();
  EXPECT_TRUE(holds(expression, {2, 3}, {0, 1, 4, 9, 16, 25}));
  EXPECT_TRUE(matches(whole, counting_tensor()));
  EXPECT_TRUE(holds(part, {3}, {3, 4, 5}));
  EXPECT_TRUE(holds(from_eigen(MatrixXd(0, 2)), {0, 2}, {}));
}

TEST(BufferFromEigen, WritesTheMatrixAndMakesItsViewsStale) {
  MatrixXd m = counting_matrix();
  const Tensor before = view_from_eigen(m);
  buffer_from_eigen(m.row(1)) *= 10;
  EXPECT_TRUE(holds(buffer_from_eigen(m).view(), {2, 3}, {0, 1, 2, 30, 40, 50}));
  EXPECT_ERROR(sum(before), "has been written since");
}

TEST(ToEigen, ViewsAnyStrides) {
  const Tensor x = counting_tensor();
  EXPECT_EQ(to_eigen<MatrixXd>(x).data(), address_of_first(x));
  for (const Tensor& y : {x, transpose(x, 0, 1), flip(x, 1), expand(x[1], {2, 3})}) {
    EXPECT_TRUE(matches(from_eigen(to_eigen<MatrixXd>(y)), y));
    EXPECT_TRUE(matches(from_eigen(to_eigen<RowMajorMatrix>(y)), y));
  }
  const Tensor column = transpose(x, 0, 1)[2];
  EXPECT_TRUE(holds(from_eigen(to_eigen<VectorXd>(column)), {2}, {2, 5}));
  EXPECT_EQ(to_eigen<Eigen::RowVector2d>(column)(1), 5);
}

TEST(ToEigen, KeepsTheElementsAliveAndUnchanged) {
  Tensor x = ones({1000}, kFloat64);
  const auto view = to_eigen<VectorXd>(x);
  x += 1;
  x = zeros({1000}, kFloat64);
  EXPECT_EQ(view(999), 1);
}

TEST(ToEigen, WritesABuffer) {
  const Buffer buffer({2, 3}, kFloat64);
  to_eigen<MatrixXd>(buffer) = counting_matrix();
  const Tensor before = buffer.view();
  to_eigen<VectorXd>(buffer.select(1, 0)) = to_eigen<VectorXd>(buffer.select(1, 2));
  EXPECT_TRUE(holds(buffer.view(), {2, 3}, {2, 1, 2, 5, 4, 5}));
  EXPECT_ERROR(sum(before), "has been written since");
}

TEST(ToEigen, RefusesWhatDoesNotFit) {
  const Tensor x = counting_tensor();
  EXPECT_ERROR(to_eigen<MatrixXd>(x.to(kFloat32)), "to_eigen: asks for float64 elements, but they are float32");
  EXPECT_ERROR(to_eigen<MatrixXd>(x[0]), "to_eigen: got shape [3], but an Eigen matrix needs two dims");
  EXPECT_ERROR(to_eigen<VectorXd>(x), "an Eigen vector needs one dim");
  EXPECT_ERROR(to_eigen<Eigen::RowVector2d>(x[0]), "got shape [3] for an Eigen type of 2 columns");
  const auto first = [](const Tensor& row) { return tensor(to_eigen<VectorXd>(row)(0)); };
  EXPECT_ERROR(vmap(first)(x), "to_eigen: got a tensor that vmap has wrapped");
}

TEST(FromEigen, OutlivesALocalMatrix) {
  const auto weighted = [](const Tensor& x) {
    MatrixXd local = counting_matrix();
    Tensor total = sum(x * from_eigen(local));
    local.setZero();
    return total;
  };
  EXPECT_TRUE(matches(grad(weighted)(counting_tensor()), counting_tensor()));
  EXPECT_TRUE(holds(compile(weighted)(counting_tensor()), {}, {55}));
}

TEST(ToEigen, SuitsARefOfAnyStride) {
  using VectorRef = Eigen::Ref<const VectorXd, 0, Eigen::InnerStride<>>;
  using MatrixRef = Eigen::Ref<const MatrixXd, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
  const Tensor x = counting_tensor();
  for (const Tensor& y :
       {grad(sum)(x), expand(x[1], {2, 3}), expand(x[{Slice(), Slice(1, 2)}], {2, 3}), flip(x, 1), x}) {
    EXPECT_TRUE(matches(from_eigen(MatrixRef(to_eigen<MatrixXd>(y))), y));
    EXPECT_TRUE(matches(from_eigen(Eigen::Ref<const MatrixXd>(to_eigen<MatrixXd>(y))), y));
    EXPECT_TRUE(matches(from_eigen(VectorRef(to_eigen<VectorXd>(y[1]))), y[1]));
  }
}

TEST(Contiguous, CopiesOnlyWhatIsNotRowMajor) {
  const Tensor x = counting_tensor();
  EXPECT_EQ(address_of_first(contiguous(x)), address_of_first(x));
  const Tensor packed = contiguous(transpose(x, 0, 1));
  EXPECT_TRUE(matches(packed, transpose(x, 0, 1)));
  EXPECT_EQ(to_eigen<RowMajorMatrix>(packed).innerStride(), 1);
  EXPECT_TRUE(matches(vmap(grad([](const Tensor& row) { return sum(square(contiguous(row))); }))(x), 2 * x));
}

}  // namespace
}  // namespace lamina::test
