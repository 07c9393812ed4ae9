#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

namespace lamina::internal {

/// Numbers in order. Copies share their memory, so a dense row that is broadcast is stored once.
class IndexSet {
 public:
  IndexSet() = default;
  explicit IndexSet(std::span<const int32_t> sorted);

  std::span<const int32_t> items() const {
    return data_ != nullptr ? std::span<const int32_t>(&data_[1], data_[0]) : std::span<const int32_t>();
  }

  bool empty() const { return data_ == nullptr; }
  const void* identity() const { return data_.get(); }

 private:
  std::shared_ptr<int32_t[]> data_;  // The count, and then the numbers.
};

/// Thrown when sets have grown past what their maker allowed.
struct TooDense : std::exception {};

/// Unites sets, and gives back one of them if that holds the others.
class Uniter {
 public:
  explicit Uniter(int64_t most_work) : work_left_(most_work) {}

  /// `set` must last until `take`.
  void add(const IndexSet& set) {
    if (!set.empty()) members_.push_back(&set);
  }

  IndexSet take();

  /// Counts work that is done elsewhere.
  void spend(int64_t work);

  /// Throws now if so much work, which is still to come, is too much.
  void foresee(int64_t work) const {
    if (work > work_left_) throw TooDense();
  }

 private:
  std::vector<const IndexSet*> members_;
  std::vector<int32_t> extra_, merged_;
  int64_t work_left_;
};

/// The positions of a list, sorted by a key.
class Groups {
 public:
  /// Keys are below `count`. A position whose key is negative is in no group.
  Groups(std::span<const int64_t> keys, int64_t count);

  std::span<const int64_t> operator[](int64_t key) const {
    return {positions_.data() + starts_[key], positions_.data() + starts_[key + 1]};
  }

 private:
  std::vector<int64_t> starts_, positions_;
};

}  // namespace lamina::internal
