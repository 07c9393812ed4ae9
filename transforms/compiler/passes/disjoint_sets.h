#pragma once

#include <numeric>
#include <vector>

namespace lamina::internal {

/// The numbers below a count, in sets that can be united.
class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  /// The same number for all of a set.
  int find(int item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }

  void unite(int a, int b) {
    const int root = find(a);
    parents_[root] = find(b);
  }

 private:
  std::vector<int> parents_;
};

}  // namespace lamina::internal
