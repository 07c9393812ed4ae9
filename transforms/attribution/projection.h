#pragma once

#include <lamina/transforms/attribution/examples.h>

namespace lamina::attribution {

struct ProjectionOptions {
  /// The length of a projected gradient.
  int64_t length = 4096;
  /// Projections can be compared only if they have the same options, and parameters of the same shapes.
  uint64_t seed = 0;
  /// How many random vectors each side of a weight is multiplied by. The time grows with it, and the error falls.
  int64_t width = 512;
};

/// A random linear map from trees like `params` to vectors, which keeps inner products on average. Its matrix is a
/// stack of Kronecker products of random signs, and only their factors are stored.
class Projection {
 public:
  template <class Params>
  explicit Projection(const Params& params, const ProjectionOptions& options = {})
      : Projection(options, internal::FlatTree::of(params)) {
    static_assert(internal::contains_tensor<Params>(), "lamina: a Projection needs parameters that hold tensors.");
  }

  /// The projection of one tree, such as one example's gradient. It works under every transform.
  template <class Params>
  Tensor operator()(const Params& tree) const {
    return project(internal::FlatTree::of(tree));
  }

 private:
  /// A leaf is seen as a matrix, whose two sides are multiplied by signs of shape [blocks, side of a block, its size].
  struct Factors {
    Shape shape;
    Tensor rows, columns;
  };

  Projection(const ProjectionOptions& options, const internal::FlatTree& params);
  Tensor project(const internal::FlatTree& tree) const;

  int64_t length_;
  std::vector<Factors> factors_;
};

}  // namespace lamina::attribution
