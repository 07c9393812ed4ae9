// data_parallel against the same function in one process.
#include "distributed/ranks.h"

namespace lamina::test {
namespace {

struct Model {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};

testing::AssertionResult same(const Model& actual, const Model& expected) {
  const testing::AssertionResult weights = matches(actual.weight, expected.weight);
  return weights ? matches(actual.bias, expected.bias) : weights;
}

Tensor loss(const Model& model, const Tensor& x, const Tensor& label) {
  return cross_entropy(tanh(linear(x, model.weight, model.bias)), label);
}

Tensor summed_loss(const Model& model, const Tensor& x, const Tensor& labels) {
  return sum(vmap(loss, {.in_dims = {kUnmapped, 0, 0}})(model, x, labels));
}

Model clipped_gradients(const Model& model, const Tensor& x, const Tensor& labels) {
  return clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(model, x, labels), 0.5);
}

/// The parameter is the size of the batch.
class DataParallel : public testing::TestWithParam<int> {
 protected:
  Sampler sampler_{"data parallel"};
  const Model model_ = {sampler_.uniform({3, 4}), sampler_.uniform({3})};
  const Tensor x_ = sampler_.uniform({GetParam(), 4});
  const Tensor labels_ = sampler_.uniform({GetParam()}, kInt64, 0, 3);
};

TEST_P(DataParallel, ShardsHoldEachExampleOnce) {
  const Tensor own = mpi::shard(arange(GetParam(), kInt64));
  const Tensor uses = sum(eq(unsqueeze(own, 1), arange(GetParam(), kInt64)), 0);
  EXPECT_EQ(values_of(mpi::all_reduce(uses)), Numbers(GetParam(), 1));
  EXPECT_LT(std::abs(own.size(0) * rank_count() - GetParam()), rank_count());
}

TEST_P(DataParallel, GivesTheGradientOnEitherSideOfGrad) {
  const auto spread = mpi::data_parallel(summed_loss);
  const Model expected = grad(summed_loss)(model_, x_, labels_);
  EXPECT_TRUE(matches(spread(model_, x_, labels_), summed_loss(model_, x_, labels_)));
  EXPECT_TRUE(same(mpi::data_parallel(grad(summed_loss))(model_, x_, labels_), expected));
  EXPECT_TRUE(same(grad(spread)(model_, x_, labels_), expected));
  EXPECT_TRUE(same(compile(grad(spread))(model_, x_, labels_), expected));
  EXPECT_TRUE(same(jit(grad(spread), model_, x_, labels_)(model_, x_, labels_), expected));
  EXPECT_TRUE(same(grad(checkpoint(spread))(model_, x_, labels_), expected));
  EXPECT_TRUE(same(grad(mpi::data_parallel(checkpoint(summed_loss)))(model_, x_, labels_), expected));
  EXPECT_TRUE(matches(grad<1>(spread)(model_, x_, labels_), grad<1>(summed_loss)(model_, x_, labels_)));
}

TEST_P(DataParallel, GivesClippedSums) {
  const Model expected = clipped_gradients(model_, x_, labels_);
  EXPECT_TRUE(same(mpi::data_parallel(clipped_gradients)(model_, x_, labels_), expected));
  EXPECT_TRUE(same(mpi::data_parallel(compile(clipped_gradients))(model_, x_, labels_), expected));
  EXPECT_TRUE(same(compile(mpi::data_parallel(clipped_gradients))(model_, x_, labels_), expected));
}

TEST_P(DataParallel, ComposesInsideALargerFunction) {
  using Function = std::function<Tensor(const Tensor&)>;
  const auto objective = [&](const auto& data_term) -> Function {
    return [&, data_term](const Tensor& bias) {
      return square(data_term(Model{model_.weight, sin(bias)}, x_, labels_)) + sum(exp(bias));
    };
  };
  const Function together = objective(mpi::data_parallel(summed_loss));
  const Function alone = objective(&summed_loss);
  const Tensor expected = hessian(alone)(model_.bias);
  EXPECT_TRUE(matches(hessian(together)(model_.bias), expected));
  EXPECT_TRUE(matches(jacrev(grad(together))(model_.bias), expected));
  const Tensor ensemble = sampler_.uniform({2, 3});
  EXPECT_TRUE(matches(vmap(grad(together))(ensemble), vmap(grad(alone))(ensemble)));
}

TEST_P(DataParallel, KeepsInStepARankWhoseResultIsConstant) {
  const auto by_loop = [](const Model& model, const Tensor& x, const Tensor& labels) {
    Tensor total = zeros({}, kFloat64);
    for (int64_t i = 0; i < x.size(0); ++i) total += loss(model, x[i], labels[i]);
    return total;
  };
  EXPECT_TRUE(same(grad(mpi::data_parallel(by_loop))(model_, x_, labels_), grad(summed_loss)(model_, x_, labels_)));
}

TEST_P(DataParallel, AllowsCollectivesAndBranchesInside) {
  const auto centred_by = [](auto combine) {
    return [=](const Tensor& w, const Tensor& x) {
      const auto bend = [](const Tensor& y) { return cond(y > 0, sin, square, y); };
      return sum(vmap(bend)(matmul(x, w) - combine(sum(matmul(x, w))) / 7));
    };
  };
  const auto together = mpi::data_parallel(centred_by([](const Tensor& y) { return mpi::all_reduce(y); }));
  EXPECT_TRUE(matches(grad(together)(model_.weight[0], x_), grad(centred_by(std::identity()))(model_.weight[0], x_)));
}

INSTANTIATE_TEST_SUITE_P(Mpi, DataParallel, testing::Values(0, 1, 3, 8, 13));

TEST(Shards, DrawTheirOwnNumbersAndLeaveTheGeneratorsInStep) {
  const auto draw = [](const Tensor& /*shared*/, const Tensor& /*batch*/) {
    for (int extra = 0; extra < own_rank(); ++extra) rand({});
    return where(eq(arange(rank_count()), own_rank()), rand({}, kFloat64), 0);
  };
  const auto draw_once = [](const Tensor& /*shared*/, const Tensor& /*batch*/) { return mpi::all_gather(rand({})); };
  EXPECT_TRUE(all(mpi::data_parallel(draw)(ones({}), ones({4})) > 0).item<bool>());
  const Numbers drawn = values_of(mpi::data_parallel(draw_once)(ones({}), ones({4})));
  EXPECT_EQ(std::ranges::count(drawn, drawn[0]), 1);
  const Tensor next = rand({});
  EXPECT_EQ(values_of(mpi::all_gather(next)), Numbers(rank_count(), next.item<double>()));
}

TEST(Shards, RefuseBadArguments) {
  const auto total = mpi::data_parallel([](const Tensor& w, const Tensors& x) { return sum(w * x[0]); });
  EXPECT_ERROR(total(ones({}), Tensors{ones({3}), ones({4})}), "argument 1 (1) has 4 examples, but the batch has 3");
  EXPECT_ERROR(total(ones({}), Tensors{ones({})}), "has no dim 0 to shard");
  EXPECT_ERROR(total(ones({}), Tensors()), "no batch to shard");
  EXPECT_ERROR(mpi::shard(ones({})), "mpi::shard: ");
}

TEST(Shards, RefuseToCaptureWhatIsDifferentiated) {
  const auto captures = [](const Tensor& w) {
    const Tensor scale = 2 * w;
    return mpi::data_parallel([&](const Tensor& b, const Tensor& x) { return sum(scale * x + b); })(ones({}),
                                                                                                    ones({4}));
  };
  EXPECT_ERROR(grad(captures)(ones({})), "mpi::data_parallel: the function captures");
  EXPECT_ERROR(grad(checkpoint(captures))(ones({})), "mpi::data_parallel: the function captures");
}

}  // namespace
}  // namespace lamina::test
