#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/sparse/dependence.h>

namespace lamina::internal {

// A view of one long count, so that taking an element of a large tensor costs no pass over it.
Tensor DependenceAlgebra::numbers(const Shape& shape, int64_t first) {
  const int64_t count = numel_of(shape);
  if (!counting_.defined() || counting_.numel() < first + count) counting_ = arange(first + count, kInt64);
  return reshape(narrow(counting_, 0, first, count), shape);
}

Dependence DependenceAlgebra::picked(const Dependence& source, const Tensor& numbers) {
  if (source == nullptr) return nullptr;
  std::vector<IndexSet> sets;
  sets.reserve(numbers.numel());
  for (const int64_t number : numbers.to_vector<int64_t>())
    sets.push_back(number >= 0 ? (*source)[number] : IndexSet());
  return shared(std::move(sets));
}

Dependence DependenceAlgebra::spread(const Dependence& source, const Shape& from, const Shape& to, const Tensor& mask) {
  if (source == nullptr || (!mask.defined() && numel_of(from) == numel_of(to))) return source;
  uniter_.spend(numel_of(to));
  const Tensor all = expand(numbers(from), to);
  return picked(source, mask.defined() ? where(mask, all, -1) : all);
}

Dependence DependenceAlgebra::united(const Dependence& a, const Dependence& b) {
  if (a == nullptr || b == nullptr || a == b) return a != nullptr ? a : b;
  std::vector<IndexSet> sets(a->size());
  for (size_t i = 0; i < sets.size(); ++i) {
    uniter_.add((*a)[i]);
    uniter_.add((*b)[i]);
    sets[i] = uniter_.take();
  }
  return shared(std::move(sets));
}

Dependence DependenceAlgebra::collected(std::span<const Flow> flows, int64_t count) {
  std::vector<int64_t> destinations;
  std::vector<const IndexSet*> sources;
  for (const Flow& flow : flows) {
    if (flow.source == nullptr) continue;
    const std::vector<int64_t> more = flow.destinations.to_vector<int64_t>();
    destinations.insert(destinations.end(), more.begin(), more.end());
    for (const IndexSet& set : *flow.source) sources.push_back(&set);
  }
  if (sources.empty()) return nullptr;
  const Groups groups(destinations, count);
  std::vector<IndexSet> sets(count);
  for (int64_t i = 0; i < count; ++i) {
    for (const int64_t position : groups[i]) uniter_.add(*sources[position]);
    sets[i] = uniter_.take();
  }
  return shared(std::move(sets));
}

Dependence DependenceAlgebra::mixed(const Dependence& source, const Shape& from, const Dims& dims, const Shape& to) {
  Shape kept = from;
  for (const int dim : dims) kept[dim] = 1;
  return spread(collected({{{source, expand(numbers(kept), from)}}}, numel_of(kept)), kept, to);
}

Dependence DependenceAlgebra::everything(const Dependence& source) {
  if (source == nullptr) return nullptr;
  for (const IndexSet& set : *source) uniter_.add(set);
  return shared({uniter_.take()});
}

Tensor support_of(const Facts& x) {
  if (!x.value.defined()) return x.support;
  Tensor support = ne(x.value, 0);
  return all(support).item<bool>() ? Tensor() : support;
}

}  // namespace lamina::internal
