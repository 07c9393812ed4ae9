// The privacy accountant, and a few steps of the program on small files written here.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "dp_sgd/accountant.h"
#include "examples/files.h"

namespace lamina::test {
namespace {

namespace fs = std::filesystem;

TEST(Accountant, GivesTheKnownBudgetOfTheFullRun) {
  const dp_sgd::Epsilon epsilon = dp_sgd::privacy_spent({2048.0 / 60000, 2.15}, 40 * 60000 / 2048, 1e-5);
  EXPECT_NEAR(epsilon.classic, 3.02, 0.005);
  EXPECT_NEAR(epsilon.improved, 2.60, 0.005);
}

TEST(Accountant, MatchesTheIntegralThatDefinesTheDivergence) {
  constexpr double kSigma = 1.5;
  const auto density = [](double x) {
    return std::exp(-x * x / (2 * kSigma * kSigma)) / (kSigma * std::sqrt(2 * std::numbers::pi));
  };
  for (const double q : {0.0, 0.03, 0.6, 1.0}) {
    for (const int order : {2, 7, 16}) {
      double integral = 0;
      for (int i = -4000; i <= 4000; ++i) {
        const double x = i * 0.01;
        integral += 0.01 * density(x) * std::pow(1 - q + q * density(x - 1) / density(x), order);
      }
      EXPECT_NEAR(dp_sgd::renyi_divergence({q, kSigma}, order), std::log(integral) / (order - 1), 1e-9);
    }
  }
}

class DpSgd : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "lamina-dp-sgd-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }

  void TearDown() override { fs::remove_all(folder_); }

  /// Square images whose class says which half is bright.
  void write_split(const std::string& name, uint32_t count, uint32_t side) const {
    std::string images;
    std::string labels;
    for (uint32_t i = 0; i < count; ++i) {
      for (uint32_t pixel = 0; pixel < side * side; ++pixel) {
        images += static_cast<char>((2 * pixel / (side * side) == i % 2 ? 220 : 0) + i * pixel % 31);
      }
      labels += static_cast<char>(i % 2);
    }
    std::ofstream(folder_ / (name + "-images-idx3-ubyte"), std::ios::binary) << idx({count, side, side}, images);
    std::ofstream(folder_ / (name + "-labels-idx1-ubyte"), std::ios::binary) << idx({count}, labels);
  }

  /// The program's exit status and all that it printed.
  std::pair<int, std::string> run(const std::string& flags, const std::string& launcher = "") const {
    std::ostringstream command;
    command << launcher << ' ' << fs::path(LAMINA_DP_SGD) << " --data " << folder_ << ' ' << flags << " >"
            << folder_ / "log" << " 2>&1";
    const int status = std::system(command.str().c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(folder_ / "log")};
  }

  fs::path folder_;
};

TEST_F(DpSgd, LearnsAnEasyTaskInAFewSteps) {
  write_split("train", 2500, 28);
  write_split("t10k", 50, 28);
  const auto [status, log] = run("--steps 4");
  ASSERT_EQ(status, 0) << log;
  EXPECT_NE(log.find("not cryptographic"), std::string::npos) << log;
  EXPECT_NE(log.find("4/4  epsilon"), std::string::npos) << log;
  EXPECT_TRUE(log.ends_with("\ntest accuracy: 100.0%\n")) << log;
}

TEST_F(DpSgd, ExitsWithAMessageOnBadInput) {
  EXPECT_EQ(run("--steps 0").first, 2);
  EXPECT_EQ(run("--epochs 0").first, 2);
  write_split("train", 4, 8);
  write_split("t10k", 4, 8);
  const auto [status, log] = run("");
  EXPECT_EQ(status, 1);
  EXPECT_NE(log.find("the images must be [28, 28], but are [8, 8]"), std::string::npos) << log;
}

/// These run only where ctest gives them a command that starts several ranks.
class DpSgdOnRanks : public DpSgd {
 protected:
  void SetUp() override {
    DpSgd::SetUp();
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
    write_split("train", count, 28);
    write_split("t10k", 3, 28);
    const auto [status_alone, alone] = run("--steps 2");
    const auto [status, together] = run("--steps 2", launcher_);
    ASSERT_EQ(status_alone, 0) << alone;
    ASSERT_EQ(status, 0) << together;
    EXPECT_NEAR(weight_norm(together) / weight_norm(alone), 1, 1e-5);
    EXPECT_EQ(std::ranges::count(together, '\n'), std::ranges::count(alone, '\n')) << together;
    EXPECT_TRUE(together.ends_with(alone.substr(alone.find("test accuracy")))) << together;
  }
}

TEST_F(DpSgdOnRanks, EndsTheJobWithAMessageOnBadInput) {
  const auto [status, log] = run("", launcher_);
  EXPECT_EQ(status, 1);
  EXPECT_NE(log.find("dp_sgd: "), std::string::npos) << log;
}

}  // namespace
}  // namespace lamina::test
