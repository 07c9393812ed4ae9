#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels/channel_groups.h>

namespace lamina::internal::backend {
namespace {

/// Beyond this, reordering the channels costs more than the fuller vectors gain.
constexpr int64_t kFewChannels = 4;

/// Takes the channels along `dim` as a matrix of `rows` rows, and transposes it. A copy has channels last.
Tensor shuffled(const Tensor& x, int dim, int64_t rows) {
  const int64_t columns = x.size(dim) / rows;
  if (rows == 1 || columns == 1) return x;
  Tensor out = uninitialized(x.shape(), packed_strides(x.shape(), innermost(dim, x.dim())), x.dtype());
  const Shape split = with_dim(with_size(x.shape(), dim, columns), dim, rows);
  const Strides& strides = dense(x).strides();
  copy_into(dense(out).view(split, with_dim(with_size(dense(out).strides(), dim, rows), dim, 1)),
            dense(x).view(split, with_dim(strides, dim, columns * strides[dim])));
  return out;
}

}  // namespace

ChannelGroups::ChannelGroups(int64_t count, int64_t all_ins, int64_t all_outs)
    : count_(count),
      ins_(all_ins / count),
      outs_(all_outs / count),
      are_lanes_(std::max(ins_, outs_) <= std::min(kFewChannels, count - 1)) {}

Tensor ChannelGroups::arranged(const Tensor& x, int dim) const { return are_lanes_ ? shuffled(x, dim, count_) : x; }

Tensor ChannelGroups::restored(const Tensor& x, int dim) const {
  return are_lanes_ ? shuffled(x, dim, x.size(dim) / count_) : x;
}

}  // namespace lamina::internal::backend
