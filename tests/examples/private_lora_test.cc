// The program on a tiny GPT-2 from the folder LAMINA_MODELS_DIR.
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <cstdlib>

#include "examples/program_test.h"

namespace lamina::test {
namespace {

class PrivateLora : public ProgramTest {
 protected:
  void SetUp() override {
    ProgramTest::SetUp();
    const char* models = std::getenv("LAMINA_MODELS_DIR");
    if (models == nullptr || !fs::exists(models)) GTEST_SKIP() << "there is no folder of models";
    fs::copy_file(fs::path(models) / "gpt2.pt2", folder_ / "model.pt2");
    const int64_t length = load_exported(folder_ / "model.pt2").example_inputs().begin()->second.size(1) + 1;
    const Tensor place = arange(length, kInt64);
    const Tensor records = expand(where(place < length - 2, remainder(place, 3), -100), {2000, length});
    save_safetensors(folder_ / "tokens.safetensors",
                     std::map<std::string, Tensor>{{"train", records}, {"held_out", records[Slice(0, 4)]}});
  }

  static double number_after(const std::string& label, const std::string& log) {
    return std::stod(log.substr(log.rfind(label) + label.size()));
  }
};

TEST_F(PrivateLora, LearnsAndEndsWithTheSameEpsilonIfItIsKilled) {
  const auto [status, whole] = run(LAMINA_PRIVATE_LORA, "--steps 60");
  ASSERT_EQ(status, 0) << whole;
  EXPECT_LT(number_after("after:", whole), number_after("before:", whole));
  EXPECT_NEAR(number_after("epsilon:", whole), 7.98, 0.02);

  // Once `grep` has seen a step and gone, the next line of progress kills the program.
  fs::remove(folder_ / "checkpoint.safetensors");
  run(LAMINA_PRIVATE_LORA, "--steps 60 | grep -q 'step 2/'");
  const std::string rest = run(LAMINA_PRIVATE_LORA, "--steps 60").second;
  EXPECT_GE(number_after("Resuming after step", rest), 2);
  EXPECT_EQ(number_after("epsilon:", rest), number_after("epsilon:", whole));

  EXPECT_NE(run(LAMINA_PRIVATE_LORA, "--steps 61").second.find("other flags"), std::string::npos);
}

}  // namespace
}  // namespace lamina::test
