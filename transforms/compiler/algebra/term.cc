#include <lamina/transforms/compiler/algebra/term.h>

namespace lamina::internal {
namespace {

void split_label(Term& term, int label, int64_t outer_size) {
  const auto inner = static_cast<int>(term.sizes.size());
  term.sizes.push_back(term.sizes[label] / outer_size);
  term.sizes[label] = outer_size;
  const auto split = [&](Labels& labels) {
    if (contains(labels, label)) labels.insert(std::ranges::find(labels, label) + 1, inner);
  };
  split(term.result);
  for (Factor& factor : term.factors) {
    split(factor.labels);
    split(factor.slots);
  }
}

}  // namespace

std::vector<Labels> Term::new_labels(const Shape& shape) {
  std::vector<Labels> dims(shape.size());
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] == 1) continue;
    dims[dim].push_back(static_cast<int>(sizes.size()));
    sizes.push_back(shape[dim]);
  }
  return dims;
}

std::optional<std::vector<Labels>> Term::by_dim(size_t factor, const Shape& shape) {
  std::vector<Labels> dims(shape.size());
  size_t next = 0;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    for (int64_t left = shape[dim]; left > 1; left /= sizes[dims[dim].back()]) {
      const int label = factors[factor].labels[next++];
      if (sizes[label] > left && sizes[label] % left == 0) split_label(*this, label, left);
      if (left % sizes[label] != 0) return std::nullopt;
      dims[dim].push_back(label);
    }
  }
  return dims;
}

Shape Term::sizes_of(const Labels& labels) const {
  Shape shape;
  for (const int label : labels) shape.push_back(sizes[label]);
  return shape;
}

Labels chained(const std::vector<Labels>& lists) {
  Labels all;
  for (const Labels& labels : lists) all.append(labels.begin(), labels.end());
  return all;
}

Labels among(const Labels& labels, const Labels& others, bool wanted) {
  Labels chosen;
  for (const int label : labels) {
    if (contains(others, label) == wanted) chosen.push_back(label);
  }
  return chosen;
}

}  // namespace lamina::internal
