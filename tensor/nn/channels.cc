#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/nn/channels.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {

bool is_one_example(const Tensor& x, std::optional<Dim> channel_dim, bool fit_both_readings) {
  if (channel_dim) {
    const int dim = existing_dim(x, *channel_dim);
    if (dim > 1) fail("the channels must be dim 0 or 1 of shape ", x.shape(), ", not ", dim, ". Use movedim.");
    return dim == 0;
  }
  if (fit_both_readings && x.dim() == 3 && x.size(0) != 1 && differs_by_example(x)) {
    fail("inside vmap, shape ", x.shape(), " could be one image or a batch of lines. Set the option channel_dim to 0 ",
         "for the first, or to 1 for the second.");
  }
  return false;
}

}  // namespace lamina::internal
