#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>

namespace lamina::internal::backend {

/// How a convolution's channels make matrix products. As a rule each group is one product, whose vectors run along its
/// channels. Groups of a few channels, as in a depthwise convolution, would leave most lanes idle. So there the groups
/// are the lanes, and there is a product for each channel of a group.
class ChannelGroups {
 public:
  /// Product `i` writes `width` channels from `i * width`, and reads from channel `i * source_step`.
  struct Products {
    int64_t count;
    int64_t width;
    int64_t source_step;
  };

  ChannelGroups(int64_t count, int64_t all_ins, int64_t all_outs);

  bool are_lanes() const { return are_lanes_; }
  int64_t ins() const { return ins_; }
  int64_t outs() const { return outs_; }

  /// How far apart a group's channels lie, once arranged.
  int64_t channel_step() const { return are_lanes_ ? count_ : 1; }
  Products to_outs() const { return products(ins_, outs_); }
  Products to_ins() const { return products(outs_, ins_); }

  /// `x` with its channels along `dim` in the order that the products need, and back.
  Tensor arranged(const Tensor& x, int dim) const;
  Tensor restored(const Tensor& x, int dim) const;

 private:
  Products products(int64_t from, int64_t to) const {
    return are_lanes_ ? Products{to, count_, 0} : Products{count_, to, from};
  }

  int64_t count_;
  int64_t ins_;
  int64_t outs_;
  bool are_lanes_;
};

}  // namespace lamina::internal::backend
