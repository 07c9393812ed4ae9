// When the last rank departs from the others, all get an error, and can go on.
#include <map>

#include "distributed/ranks.h"

namespace lamina::test {
namespace {

Tensor reduced(const Tensor& x) { return mpi::all_reduce(x); }

class Disagreement : public testing::Test {
 protected:
  void SetUp() override {
    if (rank_count() == 1) GTEST_SKIP();
  }

  void TearDown() override { EXPECT_EQ(reduced(ones({})).item<int>(), rank_count()); }

  const bool departs_ = own_rank() == rank_count() - 1;
};

TEST_F(Disagreement, OnTheTree) {
  EXPECT_ERROR(reduced(departs_ ? ones({3, 2}) : ones({2, 3})),
               "mpi::all_reduce: rank 0 has float32 of shape [2, 3], but rank " + std::to_string(rank_count() - 1) +
                   " has float32 of shape [3, 2]");
  EXPECT_ERROR(reduced(ones({}, departs_ ? kInt32 : kFloat32)), "has int32");
  EXPECT_ERROR(mpi::all_gather(Tensors(departs_ ? 0 : 1, ones({}))), "has a tree of 0 tensors");
  const std::map<std::string, Tensor> named = {{departs_ ? "b" : "a", ones({})}};
  EXPECT_ERROR(mpi::broadcast(named), "at b");
  EXPECT_ERROR(reduced(departs_ ? Tensor() : ones({})), "is an undefined tensor");
}

TEST_F(Disagreement, OnTheCall) {
  EXPECT_ERROR(departs_ ? mpi::all_gather(ones({})) : reduced(ones({})), "has a call of mpi::all_gather");
  EXPECT_ERROR(mpi::broadcast(ones({}), departs_ ? 1 : 0), "has root 1");
  EXPECT_ERROR(mpi::broadcast(ones({}), departs_ ? -1 : 0), "the root must be a rank from 0 to");
  EXPECT_ERROR(mpi::broadcast(ones({}), rank_count()), "the root must be a rank from 0 to");
}

TEST_F(Disagreement, OnTheBatch) {
  const Tensor batch = ones({departs_ ? 5 : 4});
  EXPECT_ERROR(vmap(reduced)(batch), "has a vmap over 5 examples");
  const auto total = mpi::data_parallel([](const Tensor& w, const Tensor& x) { return sum(w * x); });
  EXPECT_ERROR(total(ones({}), batch), "has a batch of 5 examples");
}

TEST_F(Disagreement, OnDrawingRandomNumbers) {
  const auto draw = [&](const Tensor& w, const Tensor& /*batch*/) { return departs_ ? w : rand({}); };
  EXPECT_ERROR(mpi::data_parallel(draw)(ones({}), ones({4})), "has drawn no random numbers");
  manual_seed(0);
}

TEST_F(Disagreement, OnWhatIsDifferentiated) {
  const auto f = [&](const Tensor& x) { return reduced(departs_ ? ones({}) : x); };
  EXPECT_ERROR(grad(f)(ones({})), "has only constants");
  EXPECT_ERROR(jacfwd(f)(ones({})), "has only constants");
}

TEST_F(Disagreement, OnTheBackwardPass) {
  const auto skips = [&](const Tensor& x) {
    const Tensor y = reduced(x);
    return departs_ ? x : y;
  };
  EXPECT_ERROR(reduced(grad(skips)(ones({}))), "rank 0 has the backward pass of a call of mpi::all_reduce");
  const auto crosses = [&](const Tensor& x) {
    const Tensors y = {reduced(x), reduced(2 * x)};
    return y[departs_ ? 0 : 1];
  };
  EXPECT_ERROR(grad(crosses)(ones({})), "work left from collective number");
}

TEST_F(Disagreement, InABranchThatOnlySomeExamplesTake) {
  const auto branch = vmap([](const Tensor& x) { return cond(x > 0, reduced, sin, x); });
  EXPECT_ERROR(branch(tensor({1.0, -1.0})), "only some examples take");
  EXPECT_ERROR(branch(tensor({1.0, departs_ ? -1.0 : 1.0})), "only some examples take");
}

}  // namespace
}  // namespace lamina::test
