#pragma once

#include <lamina/functorch/levels/jet_level.h>
#include <lamina/functorch/levels/vmap_level.h>

namespace lamina::internal {

/// Series of two terms along each example of `directions`. Everything later is linear in a second term, so that is
/// kept only as its mean over the directions.
class LaplacianLevel final : public JetLevel {
 public:
  explicit LaplacianLevel(const VmapLevel& directions) : JetLevel("laplacian", 2), directions_(directions) {}

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;

 private:
  SeriesList expand(Primitive primitive, const SeriesList& operands) override;
  Series expand_elementwise(Primitive primitive, SeriesList operands) const;
  Tensor mean_over_directions(const Tensor& x) const;

  const VmapLevel& directions_;
};

}  // namespace lamina::internal
