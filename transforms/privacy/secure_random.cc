#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/ops/literal.h>
#include <lamina/transforms/privacy/secret_stream.h>
#include <lamina/transforms/privacy/secure_random.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina {

using namespace internal;

void internal::check_outside_transforms() {
  if (Interpreter::innermost() == nullptr) return;
  fail(Cause::kFailedPrecondition, "it cannot be called inside ", Interpreter::innermost()->name(),
       ", which could repeat its random numbers or see through them. Call it outside.");
}

Tensors internal::plain_values(Tensors tensors) {
  for (Tensor& x : tensors) x = plain_value(x);
  return tensors;
}

void internal::add_secure_noise(const FlatTree& tree, double deviation) {
  const Call call("privacy::add_noise");
  check_outside_transforms();
  if (!(deviation >= 1e-30 && deviation <= 1e30))
    fail("the deviation must be from 1e-30 to 1e30, but is ", deviation, ".");
  check_floating_leaves(tree, "the tree");
  tree.assign(SecretStream::fresh().with_noise(plain_values(tree.usable_leaves("the tree")), deviation));
}

Tensor privacy::poisson_sample(int64_t count, double rate) {
  const Call call("privacy::poisson_sample");
  check_outside_transforms();
  constexpr int64_t kMostExamples = int64_t{1} << 34;
  if (count < 0 || count > kMostExamples) fail("the count must be from 0 to 2^34, but is ", count, ".");
  if (!(rate >= 0 && rate <= 1)) fail("the rate must be from 0 to 1, but is ", rate, ".");
  return tensor(SecretStream::fresh().sample(count, rate));
}

}  // namespace lamina
