#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/transforms/solvers/system.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

class KeyedRandomnessLevel final : public Interpreter {
 public:
  explicit KeyedRandomnessLevel(const char* name) : Interpreter(name, Role::kHidden) {}

  Tensor next_random_key() override {
    fail(Cause::kFailedPrecondition, "the equation of ", name(),
         " runs many times, and would draw other numbers each time. Pass a key, or draw before the call.");
  }
};

}  // namespace

void check_unknown(const char* call, const FlatTree& guess) {
  const Call scope(call);
  check_floating_leaves(guess, "the guess");
  for (size_t leaf = 0; leaf < guess.size(); ++leaf) {
    if (const DType dtype = guess[leaf].dtype(); is_half(dtype))
      fail(guess.name_leaf("the guess", leaf), " is ", dtype, ", which is too coarse to converge in. Use float32.");
  }
  if (std::ranges::all_of(guess.usable_leaves("the guess"), [](const Tensor& x) { return x.numel() == 0; })) {
    fail("the guess has no elements.");
  }
}

Tensor call_square(const char* call, const char* role, VectorFunction f, const Tensor& x) {
  const Tensor y = f(x);
  const Call scope(call);
  if (y.numel() != x.numel()) fail(role, " gave ", y.numel(), " elements, but the unknown has ", x.numel(), ".");
  return y.to(x.dtype());
}

Tensor System::operator()(const Tensor& x) const {
  const Running<KeyedRandomnessLevel> level(call_);
  return call_square(call_, role_, f_, x);
}

}  // namespace lamina::internal
