#pragma once

#include <lamina/transforms/compiler/algebra/inflation.h>

#include <functional>
#include <map>

namespace lamina::internal {

/// Whether `value` is large. A smaller one is cheap enough to make.
bool is_worth_sparing(const Graph& graph, ValueId value, Tuning tuning);

/// Whether the node gives zeros when its operands are all zero.
bool keeps_zeros(const Node& node);

/// Finds the inflated values, and what a derivative makes from the large ones. None of that can fail on zeros.
class ProductValues {
 public:
  using Producer = std::function<const Node*(ValueId)>;

  ProductValues(const Graph& graph, Tuning tuning, const Producer& producer)
      : graph_(graph), tuning_(tuning), producer_(producer), inflation_(graph, tuning, producer) {}

  /// Asking in the order of the nodes keeps its recursion shallow.
  bool contains(ValueId value) { return is_from_large(value) || inflation_.is_inflated(value); }

 private:
  bool is_from_large(ValueId value);

  const Graph& graph_;
  Tuning tuning_;
  Producer producer_;
  Inflation inflation_;
  std::map<ValueId, bool> from_large_;
};

}  // namespace lamina::internal
