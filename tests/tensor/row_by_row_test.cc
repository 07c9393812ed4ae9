// Loops that write or read a large tensor a little at a time. bench/growth.cc times them.
#include <functional>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

TEST(RowByRow, WritesInATensorThatIsGivenUp) {
  const Tensor row = ones({100});
  const std::vector<std::function<Tensor(Tensor, int)>> writes = {
      [&](Tensor x, int i) { return index_put(std::move(x), {i}, row * i); },
      [&](Tensor x, int i) { return index_put(std::move(x), {tensor(i), Slice()}, i, /*accumulate=*/true); },
      [&](Tensor x, int i) { return index_add(std::move(x), 0, tensor({i}), row[kNewAxis], i); },
      [&](Tensor x, int i) { return scatter(std::move(x), 0, full({1, 100}, i, kInt64), i); },
      [&](Tensor x, int i) { return scatter_add(std::move(x), 0, full({1, 100}, i, kInt64), row[kNewAxis] * i); }};
  for (const auto& write : writes) {
    const Tensor original = zeros({1000, 100});
    Tensor x = write(original, 1);
    EXPECT_LT(peak_bytes_of([&] {
                for (int i = 2; i < 1000; ++i) x = write(std::move(x), i);
              }),
              10'000);
    EXPECT_EQ(x, outer(arange(1000), row));
    EXPECT_EQ(original, zeros({1000, 100}));
  }
}

TEST(RowByRow, AViewOfWhatIsGivenUpKeepsItsValues) {
  Tensor x = arange(2000);
  const Tensor reversed = flip(x, 0);
  x = index_put(std::move(x), {Slice()}, reversed);
  EXPECT_EQ(x, 1999 - arange(2000));
  EXPECT_EQ(reversed, x);
}

TEST(RowByRow, WritesWhereTheSameIndexReads) {
  const Tensor numbers = reshape(arange(120, kInt64), {2, 3, 4, 5});
  const Tensor pair = tensor({-1, 0});
  const std::vector<Index> indices = {{1, Slice({}, {}, -2)},
                                      {pair, Slice(), pair},
                                      {Slice(), pair, pair[{Slice(), kNewAxis}]},
                                      {kEllipsis, kNewAxis, -2, pair},
                                      {0, numbers[{0, kEllipsis, 0}] > 20, Slice(1, 4)},
                                      {tensor(true), kNewAxis, 1},
                                      {Slice(1, 1)},
                                      {pair, kNewAxis, 2, pair}};
  for (const Index& index : indices) {
    const Tensor picked = numbers[index];
    std::vector<int64_t> expected(120, -1);
    for (const int64_t position : picked.to_vector<int64_t>()) expected[position] = position;
    EXPECT_EQ(index_put(full_like(numbers, -1), index, picked).to_vector<int64_t>(), expected);
  }
}

TEST(RowByRow, LookupsInALoopHaveTheGradientOfOneLookup) {
  Sampler sampler("lookups");
  const Tensor table = sampler.uniform({40, 30});
  const Tensor rows = sampler.uniform({100}, kInt64, 0, 40);
  const Tensor scales = tensor({1.0, -2});
  using Lookup = std::function<Tensor(const Tensor& x, int64_t step, const Tensor& scale)>;
  const auto number = [&](int64_t step) { return rows[step].item<int64_t>(); };
  const std::vector<Lookup> lookups = {
      [&](const Tensor& x, int64_t step, const Tensor& scale) { return embedding(rows[step], x) * scale; },
      [&](const Tensor& x, int64_t step, const Tensor& scale) {
        return transpose(x, 0, 1)[{Slice(), rows[step]}] * scale;
      },
      [&](const Tensor& x, int64_t step, const Tensor& scale) {
        return checkpoint([&] { return x[rows[step]] * scale; })();
      },
      [&](const Tensor& x, int64_t step, const Tensor& scale) {
        return checkpoint([&] { return x[number(step)] * scale; })();
      },
      [&](const Tensor& x, int64_t step, const Tensor& scale) {
        const int64_t row = number(step);
        const Tensor index = rows[step];
        return cond(scale > 0, [&] { return x[row] * scale; }, [&] { return x[index] * scale; });
      }};
  const VmapOptions over_scales{.in_dims = {kUnmapped, 0}};
  const auto at_once = [&](const Tensor& x, const Tensor& scale) { return sum(sin(x[rows] * scale)); };
  const Tensor expected = vmap(grad(at_once), over_scales)(table, scales);
  for (const Lookup& lookup : lookups) {
    const auto loop = [&](const Tensor& x, const Tensor& scale) {
      Tensor total = zeros({}, kFloat64);
      for (int64_t step = 0; step < 100; ++step) total += sum(sin(lookup(x, step, scale)));
      return total;
    };
    EXPECT_TRUE(matches(vmap(grad(loop), over_scales)(table, scales), expected));
    EXPECT_TRUE(matches(grad(vmap(loop, over_scales))(table, scales), sum(expected, 0)));
  }
}

TEST(RowByRow, AWriteMakesExactlyTheViewsStaleThatItTouches) {
  Sampler sampler("columns");
  const Buffer whole({6, 7, 8}, kFloat32);
  const Tensor numbers = reshape(arange(whole.numel(), kInt64), whole.shape());
  const auto draw_part = [&] {
    std::pair part(whole, numbers);
    for (int dim = 0; dim < 3; ++dim) {
      const int64_t start = sampler.below(6);
      const Slice slice =
          sampler.below(3) == 0 ? Slice() : Slice(start, start + 1 + sampler.below(3), 1 + sampler.below(2));
      part = {part.first.slice(dim, slice), movedim(movedim(part.second, dim, 0)[slice], 0, dim)};
    }
    return part;
  };
  for (int round = 0; round < 100; ++round) {
    std::vector<std::pair<Tensor, Tensor>> views;
    for (int view = 0; view < 20; ++view) {
      const auto [part, positions] = draw_part();
      views.emplace_back(part.view(), positions);
    }
    const auto [written, positions] = draw_part();
    copy_into(written, 0);
    for (const auto& [view, own] : views) {
      const bool is_touched = any(eq(reshape(own, {-1, 1}), flatten(positions))).item<bool>();
      ASSERT_EQ(try_call([&, &x = view] { return detach(x); }).ok(), !is_touched);
    }
  }
}

TEST(RowByRow, ARefusedWriteLeavesWhatWasGivenUp) {
  Tensor x = arange(4);
  const auto given_up = [&]() -> Tensor&& { return std::move(x); };
  const Tensor beyond = tensor({0, 9});
  EXPECT_ERROR(index_put(given_up(), {beyond}, 1), "out of range");
  EXPECT_ERROR(index_add(given_up(), 0, beyond, ones({2})), "out of range");
  EXPECT_ERROR(index_add(given_up(), 0, beyond, ones({3})), "do not fit");
  EXPECT_ERROR(scatter(given_up(), 0, beyond, 1), "out of range");
  EXPECT_ERROR(scatter_add(given_up(), 1, beyond, ones({2})), "dim 1");
  EXPECT_EQ(x, arange(4));
}

}  // namespace
}  // namespace lamina::test
