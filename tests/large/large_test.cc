// Tensors with more elements than 32 bits can count. Each test holds at most two, of 2 GiB each.
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include "support/checks.h"

namespace lamina::test {
namespace {

constexpr int64_t kBoundary = int64_t{1} << 31;
constexpr int64_t kCount = kBoundary + 6;

class Large : public testing::Test {
 protected:
  /// Ones, but for 3, 9, 2, 4 as the last four.
  static void SetUpTestSuite() {
    set_cache_limit(size_t{3} << 30);
    bytes = cat({full({kCount - 4}, 1, kUInt8), tensor({3, 9, 2, 4}, kUInt8)});
  }
  static void TearDownTestSuite() { bytes = Tensor(); }

  static inline Tensor bytes;
};

TEST_F(Large, SlicesAndIndicesReachTheEnd) {
  EXPECT_EQ(bytes.numel(), kCount);
  EXPECT_TRUE(holds(bytes[Slice(kBoundary)], {6}, {1, 1, 3, 9, 2, 4}));
  EXPECT_TRUE(holds(bytes[Slice(3, {}, kBoundary)], {2}, {1, 9}));
  EXPECT_TRUE(holds(flip(bytes, 0)[Slice(0, 2)], {2}, {4, 2}));
  EXPECT_TRUE(holds(bytes[tensor({kBoundary + 2, 3, -1})], {3}, {3, 1, 4}));
  EXPECT_TRUE(holds(reshape(bytes, {-1, 2})[{tensor({kCount / 2 - 2}), 1}], {1}, {9}));
  EXPECT_TRUE(to_string(bytes).starts_with("tensor([1, 1, 1, ..., 9, 2, 4]"));
}

TEST_F(Large, ElementwiseOperationsCoverEveryElement) {
  const Tensor doubled = bytes + bytes;
  EXPECT_TRUE(holds(doubled[Slice(kBoundary - 1)], {7}, {2, 2, 2, 6, 18, 4, 8}));
  EXPECT_TRUE(holds(amin(doubled), {}, {2}));
}

TEST_F(Large, ASumCountsPastThirtyTwoBits) {
  reset_peak_memory();
  EXPECT_EQ(sum(bytes).item<int64_t>(), kCount - 4 + 18);
  EXPECT_LT(memory_stats().peak_bytes, kCount + kCount / 8);
}

TEST_F(Large, ExtremaAreFoundPastThirtyTwoBits) {
  EXPECT_EQ(argmax(bytes).item<int64_t>(), kCount - 3);
  EXPECT_TRUE(holds(amax(reshape(bytes, {2, -1}), 1), {2}, {1, 9}));
}

TEST_F(Large, AMaskSelectsPastThirtyTwoBits) { EXPECT_TRUE(holds(bytes[bytes > 3], {2}, {9, 4})); }

TEST_F(Large, AProductRunsPastThirtyTwoBits) {
  const Tensor last_is_one = cat({zeros({(1 << 16) - 1, 1}), ones({1, 1})});
  const Tensor matrix = expand(arange(1 << 16), {(1 << 15) + 1, 1 << 16});
  const Tensor picked = matmul(matrix, last_is_one);
  EXPECT_TRUE(holds(stack({amin(picked), amax(picked)}), {2}, {65535, 65535}));
  const Tensor corners = bytes[Slice(3, {}, kBoundary)];
  EXPECT_TRUE(holds(dot(corners, corners), {}, {82}));
}

}  // namespace
}  // namespace lamina::test
