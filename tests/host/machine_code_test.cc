// What generated code costs the process that holds it.
#include <malloc.h>

#include <fstream>
#include <iterator>
#include <string>

#include "host/own_process.h"

namespace lamina::test {
namespace {

std::string memory_map() {
  std::ifstream file("/proc/self/maps");
  return {std::istreambuf_iterator<char>(file), {}};
}

void use_all_but_jit() {
  const auto root = [](const Tensor& a) { return newton([&](const Tensor& x) { return x * x - a; }, a); };
  const auto step = [&](const Tensor& h, const Tensor& x) { return std::pair(tanh(h + x), h); };
  const auto f = [&](const Tensor& a) { return scan(step, root(a), ones({20})).first; };
  EXPECT_TRUE(matches(compile(vmap(grad(f)))(1 + ones({4})), vmap(grad(f))(1 + ones({4}))));
  EXPECT_EQ(memory_map().find("LLVM"), std::string::npos);
  jit(sin, ones({}));
  EXPECT_NE(memory_map().find("LLVM"), std::string::npos);
}

TEST(MachineCode, NeedsLlvmOnlyOnceJitIsCalled) { EXPECT_IN_OWN_PROCESS(use_all_but_jit()); }

TEST(MachineCode, IsFreedWithItsFunction) {
  const Tensor x = ones({}, kFloat64);
  const auto make_and_drop = [&](int count) {
    for (int i = 0; i < count; ++i)
      ASSERT_EQ(jit([&](const Tensor& y) { return y * i + 2; }, x)(x).item<double>(), i + 2);
  };
  make_and_drop(500);
  const size_t heap = mallinfo2().uordblks;
  const size_t mappings = memory_map().size();
  make_and_drop(10'000);
  EXPECT_LT(mallinfo2().uordblks, heap + 100'000);
  EXPECT_LT(memory_map().size(), mappings + 1000);
}

}  // namespace
}  // namespace lamina::test
