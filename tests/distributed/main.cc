#include "distributed/ranks.h"

namespace lamina::test {
namespace {

Tensor first_draw;

TEST(Run, GivesEveryRankTheRandomNumbersOfTheFirst) { EXPECT_EQ(first_draw, mpi::broadcast(first_draw)); }

}  // namespace
}  // namespace lamina::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // A test that an exception cuts short would leave its rank out of step.
  GTEST_FLAG_SET(catch_exceptions, false);
  return lamina::mpi::run([] {
    lamina::test::first_draw = lamina::randn({4});
    return RUN_ALL_TESTS();
  });
}
