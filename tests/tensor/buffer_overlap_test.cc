// Which views share memory, against lists of their bytes.
#include <lamina/tensor/buffer/access.h>
#include <lamina/tensor/buffer/overlap.h>

#include <algorithm>
#include <set>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using internal::Overlap;

internal::Footprint footprint(const Buffer& buffer) {
  return internal::Footprint(internal::dense(internal::BufferAccess::elements(buffer)));
}

/// The offset from element 0 of each element, in row-major order.
std::vector<int64_t> offsets_of(const Shape& shape, const Shape& strides) {
  std::vector<int64_t> offsets = {0};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    std::vector<int64_t> longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[dim]; ++i) longer.push_back(offset + i * strides[dim]);
    }
    offsets = longer;
  }
  return offsets;
}

struct RandomView {
  Buffer buffer;
  std::set<const std::byte*> bytes;

  bool overlaps_itself() const { return bytes.size() != buffer.numel() * element_size(buffer.dtype()); }
  bool overlaps(const RandomView& other) const {
    return std::ranges::any_of(bytes, [&](const std::byte* byte) { return other.bytes.contains(byte); });
  }
};

class BufferOverlap : public testing::Test {
 protected:
  Shape random_shape() {
    Shape shape;
    for (int64_t rank = sampler_.below(5); rank > 0; --rank)
      shape.push_back(sampler_.below(40) == 0 ? 0 : 1 + sampler_.below(4));
    return shape;
  }

  DType random_dtype() { return std::array{kUInt8, kInt32, kFloat64}[sampler_.below(3)]; }

  RandomView random_view(const Shape& shape, DType dtype) {
    const auto width = static_cast<int64_t>(element_size(dtype));
    Shape strides;
    for (size_t dim = 0; dim < shape.size(); ++dim) strides.push_back(sampler_.below(41) - 20);
    std::byte* first = reinterpret_cast<std::byte*>(&memory_[300]) + sampler_.below(96 / width) * width;
    RandomView view{Buffer(first, dtype, shape, strides), {}};
    for (const int64_t offset : offsets_of(shape, strides)) {
      for (int64_t byte = 0; byte < width; ++byte) view.bytes.insert(first + offset * width + byte);
    }
    return view;
  }

  Sampler sampler_{"overlap"};
  std::vector<double> memory_ = std::vector<double>(600);
};

TEST_F(BufferOverlap, AgreesWithBruteForce) {
  constexpr int kTrials = 10000;
  const auto verdict = [](bool overlaps) { return overlaps ? Overlap::kSome : Overlap::kNone; };
  int shared = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const RandomView a = random_view(random_shape(), random_dtype());
    const RandomView b = random_view(random_shape(), random_dtype());
    ASSERT_EQ(footprint(a.buffer).overlap_with_itself(), verdict(a.overlaps_itself())) << trial;
    ASSERT_EQ(footprint(a.buffer).overlap_with(footprint(b.buffer)), verdict(a.overlaps(b))) << trial;
    shared += static_cast<int>(a.overlaps(b));
  }
  EXPECT_GT(shared, kTrials / 5);
  EXPECT_LT(shared, kTrials * 4 / 5);
}

TEST_F(BufferOverlap, DecidesWhichWritesAreRefused) {
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape = random_shape();
    const RandomView out = random_view(shape, kFloat64);
    const RandomView a = random_view(shape, kFloat64);
    const RandomView b = random_view(shape, kFloat64);
    for (size_t i = 0; i < memory_.size(); ++i) memory_[i] = static_cast<double>(i);
    const Numbers before = memory_;
    const Tensor expected = a.buffer.view() - b.buffer.view();

    const bool accepted = try_call([&] { sub_into(out.buffer, a.buffer.view(), b.buffer.view()); }).ok();
    ASSERT_EQ(accepted, !out.overlaps_itself() && !out.overlaps(a) && !out.overlaps(b)) << trial;
    ASSERT_TRUE(accepted ? matches(out.buffer.view(), expected) : near(memory_, before, 0)) << trial;
  }
}

TEST_F(BufferOverlap, DecidesWhichViewsGoStale) {
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::pair<RandomView, Tensor>> views;
    for (int i = 0; i < 10; ++i) {
      const RandomView view = random_view(random_shape(), random_dtype());
      views.emplace_back(view, view.buffer.view());
    }
    const RandomView written = random_view(random_shape(), random_dtype());
    written.buffer.mark_written();
    for (const auto& [view, x] : views) ASSERT_EQ(try_call(values_of, x).ok(), !view.overlaps(written)) << trial;
  }
}

TEST_F(BufferOverlap, DecidesSlicesOfHugeArrays) {
  // Only addresses are compared, so the memory need not exist.
  constexpr int64_t kSide = 100000;
  const Buffer matrix(memory_.data(), {kSide, kSide});
  const auto part = [&](Slice rows, Slice columns) { return footprint(matrix.slice(0, rows).slice(1, columns)); };
  const Slice all;
  EXPECT_EQ(footprint(matrix.transpose(0, 1)).overlap_with_itself(), Overlap::kNone);
  EXPECT_EQ(part(all, Slice(0, {}, 2)).overlap_with(part(all, Slice(1, {}, 2))), Overlap::kNone);
  EXPECT_EQ(part(all, Slice(0, {}, 6)).overlap_with(part(all, Slice(1, {}, 10))), Overlap::kNone);
  EXPECT_EQ(part(all, Slice(0, {}, 6)).overlap_with(part(all, Slice(2, {}, 10))), Overlap::kSome);
  EXPECT_EQ(part(Slice(0, {}, 2), Slice(0, 500, 3)).overlap_with(part(Slice({}, {}, -3), Slice(500, {}, 7))),
            Overlap::kNone);
  const Buffer diagonal(memory_.data(), {kSide}, {kSide + 1});
  EXPECT_EQ(footprint(diagonal).overlap_with(part(Slice(1), Slice(0, 1))), Overlap::kNone);
}

TEST_F(BufferOverlap, RefusesAtTheWorkLimit) {
  Shape shape;
  Shape strides;
  for (int dim = 0; dim < 24; ++dim) {
    shape.push_back(2);
    strides.push_back((int64_t{1} << 44) + (sampler_.below(1 << 22) << 22) + sampler_.below(1 << 22));
  }
  EXPECT_ERROR(Buffer(memory_.data(), shape, strides).write_data<double>(), "write_data: could not tell in 1048576");
}

}  // namespace
}  // namespace lamina::test
