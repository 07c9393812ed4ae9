#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/primitive.h>

#include <memory>
#include <optional>
#include <vector>

namespace lamina::internal {

/// The running sum of the gradients that reach one tensor.
class Gradient {
 public:
  void add(Tensor term);

  /// Adds `term` to the part that `slice` picks from a dim of `size`. Such terms wait to be assembled together, since
  /// padding each to full size would make the gradients of n slices cost n squared.
  void add_slice(const Narrow& slice, int64_t size, Tensor term);

  /// Adds `p` of `source` and `index`. Like slices, such terms wait to be scattered together.
  void add_scattered(const ScatterAdd& p, Tensor source, Tensor index);

  /// Adds all the terms of `other`. Those that wait there go on waiting here.
  void add_all(Gradient other);

  /// Adds the contraction `p` of `a` and `b`, which has `size` elements. Small factors wait for others like them, so
  /// that a weight which is used at every step of a recurrence gets one matrix product, not an outer product a step.
  void add_product(const Contract& p, const Tensor& a, const Tensor& b, int64_t size);

  /// Adds `term`, which comes from work that used only the elements where `usage` is not zero.
  void add_part(Tensor term, Tensor usage);

  /// Marks the elements that were used by not being zero there. It is undefined if all were.
  Tensor usage() const { return is_wholly_used_ ? Tensor() : usage_; }

  /// The sum, or an undefined tensor if nothing was added. This starts again from zero.
  Tensor take();

 private:
  struct Slices {
    Assemble assemble;
    TensorList terms;
    int64_t total_length = 0;
  };

  struct Scatters {
    bool fits(const ScatterAdd& p, const Tensor& source, const Tensor& index) const;

    ScatterAdd scatter;
    std::vector<Tensor> sources;
    std::vector<Tensor> indices;
    int64_t total_size = 0;
  };

  struct Products {
    bool fits(const Contract& p, const Tensor& a, const Tensor& b) const;

    Contract contract;
    std::vector<Tensor> lhs;
    std::vector<Tensor> rhs;
  };

  void accumulate(Tensor term);
  void flush(Slices& slices);
  void flush(const Scatters& scatters);
  void flush_products();

  Tensor sum_;
  Tensor usage_;
  bool is_wholly_used_ = false;
  std::optional<DType> half_;   // The dtype of the terms, while their sum is float32.
  std::vector<Slices> slices_;  // One for each sliced dim.
  std::vector<Scatters> scatters_;
  std::unique_ptr<Products> products_;
};

}  // namespace lamina::internal
