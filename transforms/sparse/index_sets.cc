#include <lamina/transforms/sparse/index_sets.h>

#include <algorithm>
#include <iterator>
#include <numeric>

namespace lamina::internal {

IndexSet::IndexSet(std::span<const int32_t> sorted) : data_(std::make_shared<int32_t[]>(sorted.size() + 1)) {
  data_[0] = static_cast<int32_t>(sorted.size());
  std::ranges::copy(sorted, &data_[1]);
}

void Uniter::spend(int64_t work) {
  foresee(work);
  work_left_ -= work;
}

IndexSet Uniter::take() {
  if (members_.empty()) return {};
  if (members_.size() > 8) {
    std::ranges::sort(members_, {}, &IndexSet::identity);
    members_.erase(std::ranges::unique(members_, {}, &IndexSet::identity).begin(), members_.end());
  }
  const IndexSet& largest = *std::ranges::max(members_, {}, [](const IndexSet* set) { return set->items().size(); });
  extra_.clear();
  for (const IndexSet* set : members_) {
    if (set->identity() == largest.identity()) continue;
    spend(std::ssize(set->items()));
    std::ranges::copy_if(set->items(), std::back_inserter(extra_),
                         [&](int32_t item) { return !std::ranges::binary_search(largest.items(), item); });
  }
  members_.clear();
  if (extra_.empty()) return largest;
  std::ranges::sort(extra_);
  merged_.clear();
  std::merge(largest.items().begin(), largest.items().end(), extra_.begin(), std::ranges::unique(extra_).begin(),
             std::back_inserter(merged_));
  spend(std::ssize(merged_));
  return IndexSet(merged_);
}

Groups::Groups(std::span<const int64_t> keys, int64_t count) : starts_(count + 2) {
  for (const int64_t key : keys) {
    if (key >= 0) ++starts_[key + 2];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  positions_.resize(starts_.back());
  for (int64_t position = 0; position < std::ssize(keys); ++position) {
    if (keys[position] >= 0) positions_[starts_[keys[position] + 1]++] = position;
  }
}

}  // namespace lamina::internal
