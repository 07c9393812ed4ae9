#include <lamina/functorch/levels/laplacian_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/transforms/jet.h>
#include <lamina/transforms/tree/leaf_checks.h>
#include <lamina/transforms/tree/ravel.h>

#include <cmath>
#include <string>

namespace lamina::internal {
namespace {

constexpr int kHighestJetOrder = 32;

/// What turns derivative `k` into a term. Time runs faster by a power of two that makes up for the factorials, which
/// would take terms out of the range of float32.
double term_per_derivative(size_t k, size_t order) {
  const double doublings = std::round(std::log2(std::tgamma(order + 1)) / static_cast<double>(order));
  return std::exp2(doublings * static_cast<double>(k)) / std::tgamma(k + 1);
}

Tensors moving_leaves(const FlatTree& x) {
  Tensors leaves;
  for (size_t leaf = 0; leaf < x.size(); ++leaf) leaves.push_back(differentiable_leaf(x, leaf, 0));
  return leaves;
}

/// Takes the level's wrappers from `result`, and gives the series of each leaf of its value.
SeriesList unwrap_series(const JetLevel& level, const ResultTrees& result) {
  const Call call(level.name());
  SeriesList list;
  for (size_t leaf = 0; leaf < result.value.size(); ++leaf)
    result.value[leaf] = list.emplace_back(level.unwrap(result.value.usable_leaf(leaf, "the result"))).value;
  for (size_t leaf = 0; leaf < result.aux.size(); ++leaf)
    result.aux[leaf] = level.unwrap(result.aux.usable_leaf(leaf, "the aux result")).value;
  return list;
}

TensorList scaled_terms(const SeriesList& list, size_t index, double scale) {
  TensorList leaves;
  for (const auto& [value, terms] : list)
    leaves.push_back(index < terms.size() && terms[index].defined() ? terms[index] * scale : zeros_like(value));
  return leaves;
}

void wrap_series(JetLevel& level, const FlatTree& x, std::span<const FlatTree> series) {
  const Call call("jet");
  if (series.size() > kHighestJetOrder)
    fail("the series has ", series.size(), " terms, and the limit is ", kHighestJetOrder, ".");
  SeriesList list = unpacked(moving_leaves(x), Flags(x.size()), 0);
  for (size_t k = 0; k < series.size(); ++k) {
    const std::string name = "series[" + std::to_string(k) + "]";
    check_same_shapes(series[k], name, x, "the argument");
    for (size_t leaf = 0; leaf < x.size(); ++leaf)
      list[leaf].terms.push_back(series[k].usable_leaf(leaf, name.c_str()).to(x[leaf].dtype()) *
                                 term_per_derivative(k + 1, series.size()));
  }
  for (size_t leaf = 0; leaf < x.size(); ++leaf) x[leaf] = level.wrap(list[leaf]);
}

}  // namespace

std::vector<TensorList> run_jet(const FlatTree& x, std::span<const FlatTree> series,
                                absl::FunctionRef<ResultTrees()> body) {
  for (const FlatTree& derivative : series) derivative.check_same_structure("jet", "the series", x, "the argument");
  const Running<JetLevel> level("jet", static_cast<int>(series.size()));
  wrap_series(*level, x, series);
  const SeriesList results = unwrap_series(*level, body());
  std::vector<TensorList> derivatives;
  derivatives.reserve(series.size());
  for (size_t k = 0; k < series.size(); ++k)
    derivatives.push_back(scaled_terms(results, k, 1 / term_per_derivative(k + 1, series.size())));
  return derivatives;
}

TensorList run_laplacian(const FlatTree& x, absl::FunctionRef<ResultTrees()> body) {
  Tensors values;
  {
    const Call call("laplacian");
    values = moving_leaves(x);
    if (std::ranges::all_of(values, [](const Tensor& leaf) { return leaf.numel() == 0; }))
      fail("the argument has no elements.");
  }
  Tensors axes = values;
  Tensor all;
  const Raveling raveling(FlatTree::of(axes), all);
  const Running<VmapLevel> directions("laplacian", Examples{all.numel(), {}});
  const Tensor basis = [&] {
    const Call call("laplacian");
    return eye(all.numel(), all.dtype());
  }();
  raveling.fill(FlatTree::of(axes), directions->wrap(basis, 0));
  const Running<LaplacianLevel> level(*directions);
  for (size_t leaf = 0; leaf < x.size(); ++leaf) x[leaf] = level->wrap({values[leaf], {axes[leaf]}});
  return scaled_terms(unwrap_series(*level, body()), 1, 2 * static_cast<double>(all.numel()));
}

}  // namespace lamina::internal
