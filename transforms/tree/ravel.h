#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <utility>
#include <vector>

namespace lamina {
namespace internal {

/// Where each leaf of a tree lies in one vector.
class Raveling {
 public:
  /// Moves the elements of `tree` to `vector`, and leaves its leaves undefined.
  Raveling(const FlatTree& tree, Tensor& vector);

  void fill(const FlatTree& tree, const Tensor& vector) const;

 private:
  std::vector<std::pair<Shape, DType>> leaves_;
  int64_t size_ = 0;
};

}  // namespace internal

/// `auto [vector, unravel] = ravel(tree)`: the elements of all the leaves in one vector of their promoted dtype, and a
/// function from any such vector back to a tree. Both can be differentiated and mapped. A complex element takes two
/// places.
template <class T>
auto ravel(T tree) {
  static_assert(internal::contains_tensor<T>(), "lamina: ravel needs a tree that holds tensors.");
  Tensor vector;
  internal::Raveling raveling(internal::FlatTree::of(tree), vector);
  auto unravel = [raveling = std::move(raveling), skeleton = std::move(tree)](const Tensor& elements) {
    T result = skeleton;
    raveling.fill(internal::FlatTree::of(result), elements);
    return result;
  };
  return std::pair(std::move(vector), std::move(unravel));
}

}  // namespace lamina
