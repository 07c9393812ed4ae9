#include "support/checks.h"

namespace lamina::test {
namespace {

// A checkpoint and a custom operation wrap even the constants made inside them, such as the index that picks the
// examples of the inner branch, or the broadcast that `cat` needs.
TEST(BranchLevel, NestsInsideLevelsThatWrapConstants) {
  using Function = std::function<Tensor(const Tensor&)>;
  const Function nested = [](const Tensor& x) {
    const auto padded = [](const Tensor& y) { return cat({y, tensor({1.0})}); };
    const auto inner = [&] { return cond(sum(x) > 2, [&] { return padded(x * x); }, [&] { return padded(sin(x)); }); };
    return sum(square(cond(sum(x) > 0, inner, [&] { return padded(x); })));
  };
  const Tensor x = tensor({{-1.0, -2.0}, {0.5, 0.25}, {2.0, 3.0}, {0.75, 0.5}});
  std::vector<Tensor> each;
  for (const Tensor& example : unbind(x)) each.push_back(grad(nested)(example));
  for (const Function& f : std::array<Function, 2>{checkpoint(nested), custom_op("nested", nested)}) {
    EXPECT_TRUE(matches(grad(vmap(f))(x), stack(each)));
    EXPECT_TRUE(matches(vmap(grad(f))(x), stack(each)));
  }
}

}  // namespace
}  // namespace lamina::test
