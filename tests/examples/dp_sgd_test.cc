// A few steps of the program on small files written here.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "examples/program_test.h"

namespace lamina::test {
namespace {

using DpSgd = ProgramTest;

TEST_F(DpSgd, LearnsAnEasyTaskInAFewSteps) {
  write_split("train", 2500, 28, 2);
  write_split("t10k", 50, 28, 2);
  const auto [status, log] = run(LAMINA_DP_SGD, "--steps 4 --seed 0");
  ASSERT_EQ(status, 0) << log;
  EXPECT_NE(log.find("protects nothing"), std::string::npos) << log;
  EXPECT_NE(log.find("4/4  epsilon"), std::string::npos) << log;
  EXPECT_TRUE(log.ends_with("\ntest accuracy: 100.0%\n")) << log;
}

TEST_F(DpSgd, ExitsWithAMessageOnBadInput) {
  EXPECT_EQ(run(LAMINA_DP_SGD, "--steps 0").first, 2);
  EXPECT_EQ(run(LAMINA_DP_SGD, "--epochs 0").first, 2);
  write_split("train", 4, 8, 2);
  write_split("t10k", 4, 8, 2);
  const auto [status, log] = run(LAMINA_DP_SGD, "");
  EXPECT_EQ(status, 1);
  EXPECT_NE(log.find("the images must be [28, 28], but are [8, 8]"), std::string::npos) << log;
}

/// These run only where ctest gives them a command that starts several ranks.
class DpSgdOnRanks : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    if (launcher_ == nullptr) GTEST_SKIP() << "LAMINA_MPIRUN is not set";
  }

  static double weight_norm(const std::string& log) {
    const std::string label = "norm of the weights: ";
    return std::stod(log.substr(log.find(label) + label.size()));
  }

  const char* launcher_ = std::getenv("LAMINA_MPIRUN");
};

TEST_F(DpSgdOnRanks, TrainsWhatOneProcessDoes) {
  // With 3 images the noise dominates, and a fourth rank has no example. With 2,101 the gradients do.
  for (const uint32_t count : {3, 2101}) {
    write_split("train", count, 28, 2);
    write_split("t10k", 3, 28, 2);
    const auto [status_alone, alone] = run(LAMINA_DP_SGD, "--steps 2 --seed 0");
    const auto [status, together] = run(LAMINA_DP_SGD, "--steps 2 --seed 0", launcher_);
    ASSERT_EQ(status_alone, 0) << alone;
    ASSERT_EQ(status, 0) << together;
    EXPECT_NEAR(weight_norm(together) / weight_norm(alone), 1, 1e-5);
    EXPECT_EQ(std::ranges::count(together, '\n'), std::ranges::count(alone, '\n')) << together;
    EXPECT_TRUE(together.ends_with(alone.substr(alone.find("test accuracy")))) << together;
  }
}

TEST_F(DpSgdOnRanks, EndsTheJobWithAMessageOnBadInput) {
  const auto [status, log] = run(LAMINA_DP_SGD, "", launcher_);
  EXPECT_EQ(status, 1);
  EXPECT_NE(log.find("dp_sgd: "), std::string::npos) << log;
}

}  // namespace
}  // namespace lamina::test
