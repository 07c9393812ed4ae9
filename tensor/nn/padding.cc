#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/nn/padding.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/rearrange.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina {

using namespace internal;

namespace {

/// The `count` elements that go before `x` along `dim`, or after it.
Tensor border(const Tensor& x, int dim, int64_t count, bool after, const PadOptions& options) {
  const int64_t size = x.size(dim);
  const Shape shape = with_size(x.shape(), dim, count);
  if (options.mode == kConstant || count == 0) return everywhere(options.value.value_or(0), shape, x.dtype());
  const int64_t available = options.mode == kReflect ? size - 1 : size;
  const int64_t needed = options.mode == kReplicate ? 1 : count;
  if (needed > available) {
    fail(to_string(options.mode), " padding of ", count, " is too much for dim ", dim, " of shape ", x.shape(), ".");
  }
  if (options.mode == kReplicate) return expand(narrow(x, dim, after ? size - 1 : 0, 1), shape);
  if (options.mode == kCircular) return narrow(x, dim, after ? 0 : size - count, count);
  return flip(narrow(x, dim, after ? size - 1 - count : 1, count), dim);
}

/// Refuses amounts that do not pair up, or add too much, before any dim has been padded.
void check_amounts(const Tensor& x, const Shape& amounts) {
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.dim()) {
    fail("needs a pair of amounts for each padded dim of shape ", x.shape(), ", but got ", amounts, ".");
  }
  Shape padded = x.shape();
  for (int i = 0; i < rank_of(amounts); ++i) {
    int64_t& size = padded[x.dim() - 1 - i / 2];
    if (__builtin_add_overflow(size, std::max<int64_t>(amounts[i], 0), &size))
      fail("amounts ", amounts, " are too large.");
  }
  check_shape(padded);
}

}  // namespace

Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options) {
  const Call call("pad");
  check_amounts(x, amounts);
  if (options.mode != kConstant && options.value.value_or(0) != 0) fail("only constant padding takes a value.");
  Tensor result = x;
  for (int pair = 0; 2 * pair < std::ssize(amounts); ++pair) {
    const int dim = x.dim() - 1 - pair;
    const int64_t before = amounts[2 * pair];
    const int64_t after = amounts[2 * pair + 1];
    const int64_t size = x.size(dim);
    // Circular padding wraps what is left after cutting. The other modes cut last, and may cut into the padding.
    const auto cut = [&] {
      const int64_t start = -std::min<int64_t>(before, 0);
      const int64_t length = result.size(dim) - start + std::min<int64_t>(after, 0);
      if (std::min(before, after) < -result.size(dim) || length < 0)
        fail("amounts ", amounts, " cut more than the size ", size, ".");
      result = narrow(result, dim, start, length);
    };
    if (options.mode == kCircular) cut();
    if (before > 0 || after > 0) {
      result = cat({border(result, dim, std::max<int64_t>(before, 0), /*after=*/false, options), result,
                    border(result, dim, std::max<int64_t>(after, 0), /*after=*/true, options)},
                   dim);
    }
    if (options.mode != kCircular) cut();
  }
  return result;
}

}  // namespace lamina
