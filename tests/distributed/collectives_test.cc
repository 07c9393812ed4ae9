// Each collective against the same formula on a tensor that has a row for each rank.
#include <lamina/transforms/distributed/exchange.h>

#include "distributed/ranks.h"

namespace lamina::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

struct Case {
  std::string name;
  Function together;  ///< Of this rank's row.
  Function alone;     ///< Of all the rows.
};

class Collective : public testing::TestWithParam<Case> {
 protected:
  /// Not linear, and different on each rank.
  static Tensor loss_on(int rank, const Tensor& x, const Tensor& y) { return sum(sin((rank + 1) * y * x)); }

  static Tensor own_loss(const Tensor& x) { return loss_on(own_rank(), x, GetParam().together(x * x)); }

  static Tensor total_loss(const Tensor& rows) {
    Tensor total = zeros({}, kFloat64);
    for (int rank = 0; rank < rank_count(); ++rank) total += loss_on(rank, rows[rank], GetParam().alone(rows * rows));
    return total;
  }

  const Function together_ = GetParam().together;
  const Function alone_ = GetParam().alone;
  const int rank_ = own_rank();
  const Tensor rows_ = rows_for_ranks("rows", {2, 3});
  const Tensor directions_ = rows_for_ranks("directions", {2, 3});
};

TEST_P(Collective, TakesEveryDtypeShapeAndLayout) {
  for (const DType dtype : internal::kAllDTypes) {
    for (const Shape& shape : {Shape{}, Shape{2, 0}, Shape{5, 40}}) {
      const Tensor rows = rows_for_ranks("values", shape, dtype);
      EXPECT_TRUE(matches(together_(Sampler("layout").scatter(rows[rank_])), alone_(rows))) << dtype;
    }
  }
}

TEST_P(Collective, SendsALongMessageInPieces) {
  const internal::ScopedValue limit(internal::most_elements_in_a_message, int64_t{4});
  EXPECT_TRUE(matches(together_(rows_[rank_]), alone_(rows_)));
}

TEST_P(Collective, GivesShapesOnMetaWithoutTheOtherRanks) {
  if (rank_ == 0) {
    EXPECT_EQ(together_(rows_[0].to(kMeta)).shape(), alone_(rows_).shape());
  }
}

TEST_P(Collective, IsBatchable) {
  EXPECT_TRUE(matches(vmap(vmap(together_))(rows_[rank_]), vmap(vmap(alone_, {.in_dims = 1}), {.in_dims = 1})(rows_)));
  EXPECT_TRUE(
      matches(vmap(together_, {.in_dims = 1, .chunk_size = 2})(rows_[rank_]), vmap(alone_, {.in_dims = 2})(rows_)));
}

TEST_P(Collective, HasTheGradientOfTheSumOfAllLosses) {
  const Tensor expected = grad(total_loss)(rows_)[rank_];
  EXPECT_TRUE(matches(grad(own_loss)(rows_[rank_]), expected));
  EXPECT_TRUE(matches(compile(grad(own_loss))(rows_[rank_]), expected));
  EXPECT_TRUE(matches(grad(compile(own_loss))(rows_[rank_]), expected));
  EXPECT_TRUE(matches(jit(grad(own_loss), rows_[0])(rows_[rank_]), expected));
  EXPECT_TRUE(matches(grad(jit(own_loss, rows_[0]))(rows_[rank_]), expected));
  EXPECT_TRUE(matches(grad(checkpoint(own_loss))(rows_[rank_]), expected));
  EXPECT_TRUE(matches(compile(grad(checkpoint(own_loss)))(rows_[rank_]), expected));
}

TEST_P(Collective, HasPerExampleGradients) {
  const Tensor expected = vmap(grad(total_loss), {.in_dims = 1, .out_dims = 1})(rows_)[rank_];
  EXPECT_TRUE(matches(vmap(grad(own_loss))(rows_[rank_]), expected));
  EXPECT_TRUE(matches(grad(vmap(own_loss))(rows_[rank_]), expected));
}

TEST_P(Collective, HasForwardAndSecondDerivatives) {
  const auto along = [](const Function& f, const Tensor& x, const Tensor& direction) {
    const auto [value, derivative] = jvp(f, std::make_tuple(x), std::make_tuple(direction));
    return derivative;
  };
  EXPECT_TRUE(matches(along(together_, rows_[rank_], directions_[rank_]), alone_(directions_)));
  const Tensor expected = along(grad(total_loss), rows_, directions_)[rank_];
  EXPECT_TRUE(matches(along(grad(own_loss), rows_[rank_], directions_[rank_]), expected));
  const auto slope = [&](const Tensor& x) { return sum(grad(own_loss)(x) * directions_[rank_]); };
  EXPECT_TRUE(matches(grad(slope)(rows_[rank_]), expected));
}

INSTANTIATE_TEST_SUITE_P(Mpi, Collective,
                         testing::Values(Case{"all_reduce", [](const Tensor& x) { return mpi::all_reduce(x); },
                                              [](const Tensor& rows) { return sum(rows, 0); }},
                                         Case{"all_gather", [](const Tensor& x) { return mpi::all_gather(x); },
                                              [](const Tensor& rows) { return rows; }},
                                         Case{"broadcast",
                                              [](const Tensor& x) { return mpi::broadcast(x, rank_count() - 1); },
                                              [](const Tensor& rows) { return rows[rank_count() - 1]; }}),
                         [](const auto& test) { return test.param.name; });

TEST(Trees, MixDtypesAndKeepOtherFields) {
  const Tensors rows = {rows_for_ranks("a", {3}), rows_for_ranks("b", {2}, kInt32), rows_for_ranks("c", {2, 2})};
  const auto own = std::pair(tree_map([](const Tensor& x) { return x[own_rank()]; }, rows), own_rank());
  const auto sums = mpi::all_reduce(own);
  const auto all = mpi::all_gather(own);
  const auto first = mpi::broadcast(own);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_TRUE(matches(sums.first[i], sum(rows[i], 0)));
    EXPECT_TRUE(matches(all.first[i], rows[i]));
    EXPECT_TRUE(matches(first.first[i], rows[i][0]));
  }
  EXPECT_EQ(first.second, own_rank());
  EXPECT_TRUE(mpi::all_reduce(Tensors()).empty());
}

TEST(Trees, RanksCanUseDifferentLeaves) {
  const auto loss = [](const Tensors& x) { return sum(mpi::all_reduce(x)[own_rank() == 0 ? 0 : 1]); };
  const Tensors gradients = grad(loss)(Tensors{ones({1}), ones({1})});
  EXPECT_TRUE(holds(gradients[0], {1}, {1}));
  EXPECT_TRUE(holds(gradients[1], {1}, {rank_count() - 1.0}));
}

TEST(Communicator, CanBeTheCallersOwn) {
  if (rank_count() == 1) GTEST_SKIP();
  MPI_Comm same_parity = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, own_rank(), &same_parity);
  Numbers members;
  for (int rank = own_rank() % 2; rank < rank_count(); rank += 2) members.push_back(rank);
  EXPECT_EQ(values_of(mpi::all_gather(tensor(own_rank()), same_parity)), members);
  EXPECT_TRUE(holds(mpi::broadcast(tensor(own_rank()), 0, same_parity), {}, {members[0]}));
  const auto total = mpi::data_parallel([](const Tensor& w, const Tensor& x) { return sum(w * x); }, same_parity);
  EXPECT_TRUE(holds(grad(total)(ones({}), arange(5)), {}, {10}));
  MPI_Comm_free(&same_parity);
  EXPECT_ERROR(mpi::all_reduce(ones({}), same_parity), "mpi::all_reduce: the communicator is MPI_COMM_NULL");
}

}  // namespace
}  // namespace lamina::test
