#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/sparse/index_sets.h>

#include <memory>
#include <span>
#include <vector>

namespace lamina::internal {

/// For each element of a tensor in row-major order, the unknowns that can change it. It is null if none can.
using Dependence = std::shared_ptr<const std::vector<IndexSet>>;

/// What holds for a value of a graph, whatever its inputs are.
struct Facts {
  TensorType type;
  Dependence dependence{};
  Tensor value{};    ///< If it is a constant.
  Tensor support{};  ///< Which elements can be other than zero. If this is undefined, all can.
};

/// Moves and combines dependence as operations do elements.
class DependenceAlgebra {
 public:
  /// Elements of some tensor, and for each the number of the element that it goes to, or -1.
  struct Flow {
    Dependence source;
    Tensor destinations;
  };

  explicit DependenceAlgebra(int64_t most_work) : uniter_(most_work) {}

  Uniter& uniter() { return uniter_; }

  /// The number of each element, from `first`.
  Tensor numbers(const Shape& shape, int64_t first = 0);

  /// The elements that `numbers` name, and nothing where one is -1.
  static Dependence picked(const Dependence& source, const Tensor& numbers);

  /// `source`, of shape `from`, broadcast to `to`, and without the elements at which a defined `mask` is false.
  Dependence spread(const Dependence& source, const Shape& from, const Shape& to, const Tensor& mask = {});

  /// Element by element.
  Dependence united(const Dependence& a, const Dependence& b);

  /// Each of `count` elements depends on all that flows to it.
  Dependence collected(std::span<const Flow> flows, int64_t count);

  /// Each element of `to` depends on all that `source` has along `dims`. Its other dims broadcast.
  Dependence mixed(const Dependence& source, const Shape& from, const Dims& dims, const Shape& to);

  /// One set, of all that `source` depends on.
  Dependence everything(const Dependence& source);

 private:
  Uniter uniter_;
  Tensor counting_;
};

inline Dependence shared(std::vector<IndexSet> sets) {
  return std::make_shared<const std::vector<IndexSet>>(std::move(sets));
}

/// The `support` of `x`, which may follow from its value.
Tensor support_of(const Facts& x);

}  // namespace lamina::internal
