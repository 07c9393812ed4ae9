#include <gtest/gtest.h>
#include <lamina/transforms/distributed/mpi.h>

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // A test that an exception cuts short would leave its rank out of step.
  GTEST_FLAG_SET(catch_exceptions, false);
  return lamina::mpi::run([] { return RUN_ALL_TESTS(); });
}
