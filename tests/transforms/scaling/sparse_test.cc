#include <lamina/transforms/sparse/eigen.h>

#include "support/sampler.h"
#include "support/scaling.h"

namespace lamina::test {
namespace {

Tensor generic(const Shape& shape) { return Sampler("sparse").uniform(shape, kFloat64, 0.5, 1.5); }

Tensor stencil(const Tensor& u) { return roll(u, 1, 0) + roll(u, -1, 0) + roll(u, 1, 1) + roll(u, -1, 1) - 4 * u; }

Tensor two_species(const Tensor& x) {
  const Tensor reaction = x[0] * square(x[1]);
  return stack({stencil(x[0]) - reaction, stencil(x[1]) / 2 + reaction - x[1]});
}

/// The pattern has just the entries that are not zero at a point in general position.
void expect_tight(const VectorFunction& f, const Shape& shape, int64_t most_colors) {
  const Tensor x = generic(shape);
  const auto jacobian = sparse_jacobian(f, x);
  const Tensor dense = reshape(jacfwd(f)(x), {-1, x.numel()});
  EXPECT_TRUE(matches(jacobian(x).to_dense(), dense));
  EXPECT_TRUE(matches(jacobian.pattern().columns, SparseMatrix::from_dense(dense).columns));
  EXPECT_LE(jacobian.num_colors(), most_colors);
}

TEST(SparseJacobian, IsTightThroughMovesAndConstants) {
  expect_tight(two_species, {2, 13, 11}, 12);
  const Tensor band = tril(triu(generic({9, 9}), -1), 1);
  expect_tight([&](const Tensor& x) { return matmul(band, sin(x)); }, {9}, 3);
  expect_tight([&](const Tensor& x) { return sum(band * outer(x, x), 1); }, {9}, 3);
  expect_tight([](const Tensor& x) { return index_add(x, 0, tensor({4, 4, 0}), exp(x[tensor({1, -1, 2})])); }, {6}, 3);
  expect_tight([](const Tensor& x) { return index_put(square(x), {Slice(0, 2)}, x[5]) * detach(flip(x, 0)); }, {6}, 1);
  expect_tight([](const Tensor& x) { return where(arange(6) < 3, x, flip(x, 0)); }, {6}, 1);
  const Tensor cross = reshape(tensor({{0.0, 1, 0}, {1, -4, 1}, {0, 1, 0}}), {1, 1, 3, 3});
  expect_tight([&](const Tensor& x) { return conv2d(x, cross, {}, {.padding = 1}); }, {1, 1, 7, 6}, 7);
  expect_tight([](const Tensor& x) { return scatter_reduce(x, 0, arange(9, kInt64), sin(x), kProd); }, {9}, 1);
  expect_tight([](const Tensor& x) { return softmax(cumsum(x, 0), 1); }, {3, 2}, 6);
  expect_tight(vmap([](const Tensor& a) { return linalg::inv(a + 3 * eye(2)); }), {5, 2, 2}, 4);
}

TEST(SparseJacobian, IsTightThroughLoopsAndCustomOperations) {
  const auto step = [](const Tensor& last, const Tensor& x) { return std::pair(x, x * last); };
  expect_tight([&](const Tensor& x) { return scan(step, tensor(1.0), x).second; }, {20}, 2);
  const auto spread = [](const std::pair<Tensor, Tensor>& at) {
    return std::pair(at.first + 1, at.second * roll(at.second, 1, 0));
  };
  expect_tight(
      [&](const Tensor& x) {
        return while_loop([](const auto& at) { return at.first < 2; }, spread, std::pair(tensor(0), x)).second;
      },
      {12}, 3);
  expect_tight(
      vmap([](const Tensor& x) { return cond(x[0] > 1, [&] { return exp(x[1]); }, [&] { return sin(x[1]); }); }),
      {8, 2}, 1);
  expect_tight(vmap([](const Tensor& a) { return newton([&](const Tensor& x) { return x * x - a; }, ones_like(a)); }),
               {6}, 1);
  const auto through = custom_op("through", [](const Tensor& x) {
                         return round(x);
                       }).with_jvp([](const Tensor& t, const Tensor&, const Tensor&) { return t; });
  expect_tight(through, {5}, 1);
}

TEST(SparseJacobian, HoldsForEveryBranchIndexAndNumberOfSteps) {
  const auto f = [](const Tensor& x, const Tensor& index) {
    const Tensor branched = cond(x[0] > 1, [&] { return x[1] * x[2]; }, [&] { return x[3]; });
    const Tensor looped = while_loop([](const Tensor& y) { return y[0] < 3; },
                                     [](const Tensor& y) { return y + roll(y, 1, 0) + 1; }, x[Slice(4, 7)]);
    return stack({branched, x[index], looped[0]});
  };
  const auto jacobian = sparse_jacobian(f, ones({8}, kFloat64), tensor(0));
  for (const double level : {0.1, 1.5, 4.0}) {
    const Tensor x = level * generic({8});
    EXPECT_TRUE(matches(jacobian(x, tensor(7)).to_dense(), jacfwd(f)(x, tensor(7))));
  }
  EXPECT_TRUE(holds(jacobian.pattern().row_offsets, {4}, {0, 3, 11, 14}));
}

TEST(SparseJacobian, ADenseRowOrColumnCostsOneColor) {
  expect_tight([](const Tensor& x) { return cat({diff(exp(x)), unsqueeze(sum(square(x)), 0)}); }, {300}, 3);
  expect_tight([](const Tensor& x) { return cat({x * x[0], unsqueeze(sum(square(x)), 0)}); }, {300}, 3);
  expect_tight([](const Tensor& x) { return sum(reshape(exp(x), {10, 30}), 1) * x[0]; }, {300}, 2);
}

TEST(SparseHessian, UsesSymmetry) {
  const auto arrow = [](const Tensor& x) { return sum(square(x) * x[0]) + sum(exp(diff(x))); };
  const Tensor x = generic({200});
  const auto sparse = sparse_hessian(arrow, x);
  EXPECT_TRUE(matches(sparse(x).to_dense(), hessian(arrow)(x)));
  EXPECT_LE(sparse.num_colors(), 4);
  Sampler sampler("graphs");
  for (int64_t edges = 5; edges < 200; edges += 13) {
    const Tensor ends = (square(sampler.uniform({2, edges}, kFloat64, 0, 1)) * 40).to(kInt64);
    EXPECT_TRUE(sparse_equals_dense([&](const Tensor& y) { return sum(sin(y[ends[0]] * y[ends[1]])); }, generic({40}),
                                    -generic({40}), true));
  }
  EXPECT_ERROR(sparse_hessian([](const Tensor& y) { return y; }, x), "must give one number");
}

TEST(SparseJacobian, ChecksAPatternThatIsSupplied) {
  const auto f = [](const Tensor& x) { return x + relu(roll(x, 1, 0)); };
  const auto jacobian = sparse_jacobian(f, SparseMatrix::from_dense(eye(5)), generic({5}));
  EXPECT_TRUE(matches(jacobian(-generic({5})).to_dense(), eye(5, kFloat64)));
  EXPECT_ERROR(jacobian(generic({5})), "an entry that the pattern lacks");
  EXPECT_ERROR(sparse_jacobian(f, SparseMatrix::from_dense(eye(4)), generic({5})), "the pattern is 4 by 4");
  SparseMatrix broken = SparseMatrix::from_dense(eye(5));
  broken.columns += 1;
  EXPECT_ERROR(sparse_jacobian(f, broken, generic({5})), "the columns of row 4");
}

TEST(SparseJacobian, IsMappedDifferentiatedAndViewed) {
  const Tensor xs = generic({3, 2, 4, 4});
  const auto jacobian = sparse_jacobian(two_species, xs[0]);
  const auto dense = [](const Tensor& x) { return reshape(jacfwd(two_species)(x), {32, 32}); };
  EXPECT_TRUE(matches(vmap(jacobian)(xs).to_dense(), vmap(dense)(xs)));
  EXPECT_TRUE(matches(grad([&](const Tensor& x) { return sum(square(jacobian(x).values)); })(xs[1]),
                      grad([&](const Tensor& x) { return sum(square(dense(x))); })(xs[1])));
  const SparseMatrix matrix = jacobian(xs[2]);
  const auto view = to_eigen<double>(matrix);
  EXPECT_EQ(view.valuePtr(), to_eigen<Eigen::VectorXd>(matrix.values).data());
  EXPECT_TRUE(matches(from_eigen(Eigen::MatrixXd(view)), dense(xs[2])));
  EXPECT_ERROR(to_eigen<float>(matrix), "float64");
}

}  // namespace
}  // namespace lamina::test
