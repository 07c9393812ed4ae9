// What a program with `using namespace lamina` can and cannot write.
#include "support/checks.h"

#if defined(LAMINA_MODES) || defined(LAMINA_UNARY_FUNCTIONS) || defined(LAMINA_PRIMITIVES)
#error "lamina.h leaks a macro"
#endif

namespace user_code {

// lamina::internal has a function of the same name and type.
int rank_of(const lamina::Shape& /*shape*/) { return -1; }

TEST(Interface, InternalFunctionsDoNotCompeteWithTheUsers) { EXPECT_EQ(rank_of(lamina::Shape{2}), -1); }

}  // namespace user_code

namespace lamina::test {
namespace {

template <class T>
constexpr bool kSumTakes = requires(Tensor x, T value) { sum(x, value); };
template <class T>
constexpr bool kMaxTakes = requires(Tensor x, T value) { max(x, value); };
template <class T>
constexpr bool kSortTakes = requires(Tensor x, T value) { sort(x, value); };
template <class T>
constexpr bool kDropoutTakes = requires(Tensor x, T value) { dropout(x, value); };

static_assert(kSumTakes<int> && kSumTakes<size_t> && !kSumTakes<bool> && !kSumTakes<double>);
static_assert(kMaxTakes<int> && kMaxTakes<size_t> && !kMaxTakes<bool> && !kMaxTakes<double> && !kMaxTakes<Tensor>);
static_assert(kSortTakes<int> && kSortTakes<int64_t> && !kSortTakes<bool>);
static_assert(kDropoutTakes<double> && kDropoutTakes<int> && !kDropoutTakes<bool>);

TEST(Interface, AShapeIsIndexedAsInPython) {
  const Shape shape = {2, 3};
  EXPECT_EQ(shape[-1], 3);
  EXPECT_EQ(shape[-2], 2);
  EXPECT_ERROR(shape[2], "Shape: dim 2 is out of range for shape [2, 3].");
  EXPECT_ERROR(shape[-3], "out of range");
}

TEST(Interface, EmptyBracesGiveTheDefaultTolerances) {
  EXPECT_TRUE(allclose(tensor(1.0), tensor(1.000001), {}));
  EXPECT_FALSE(allclose(tensor(1.0), tensor(1.000001), 0));
}

TEST(Arguments, AreNeverReadAsSomethingElse) {
  EXPECT_ERROR(zeros({2}, {}), "dtype");
  EXPECT_TRUE(has_digits(full({1}, SIZE_MAX, kFloat64), {0x1p64}));
  EXPECT_TRUE(has_digits(ones({1}, kFloat64) * SIZE_MAX, {0x1p64}));
  EXPECT_ERROR(full({1}, SIZE_MAX, kInt64), "does not fit");
  const int64_t wraps_to_zero = int64_t{1} << 32;
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(sum(x, wraps_to_zero), "out of range");
  EXPECT_ERROR(sum(x, {wraps_to_zero, int64_t{1}}), "out of range");
  EXPECT_ERROR(softmax(x, wraps_to_zero), "out of range");
  EXPECT_ERROR(x.size(wraps_to_zero), "out of range");
}

}  // namespace
}  // namespace lamina::test
