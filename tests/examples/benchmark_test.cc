#include "examples/program_test.h"

namespace lamina::test {
namespace {

class BenchmarkExample : public ProgramTest {
 protected:
  bool succeeds(const std::string& flags) const {
    std::ostringstream command;
    command << "cd " << folder_ << " && " << fs::path(LAMINA_BENCHMARK) << " --benchmark_min_time=0.01 " << flags
            << " >log 2>&1";
    return std::system(command.str().c_str()) == 0;
  }
  bool printed(const std::string& text) const { return read(folder_ / "log").find(text) != std::string::npos; }
};

TEST_F(BenchmarkExample, ChartsEveryMethodAtTheSizesThatFit) {
  ASSERT_TRUE(succeeds("--batches 1,3,1000000")) << read(folder_ / "log");
  EXPECT_TRUE(printed("A batch of 1000000 is left out"));
  for (const std::string method : {"loop", "vmap", "compile", "jit"}) {
    EXPECT_TRUE(printed(method + "/3/"));
    EXPECT_NE(read(folder_ / "benchmark.svg").find(">" + method + "</text>"), std::string::npos);
  }
}

TEST_F(BenchmarkExample, NamesWhatIsWrong) {
  EXPECT_TRUE(!succeeds("absent.pt2") && printed("absent.pt2"));
  EXPECT_TRUE(!succeeds("--batches 2,x") && printed("'x' is no batch size"));
}

}  // namespace
}  // namespace lamina::test
