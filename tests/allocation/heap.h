#pragma once

#include <cstdint>

// This program replaces operator new, through which all of lamina's memory comes. The other test programs keep the
// sanitizers' own.
namespace lamina::test {

/// The bytes that operator new has given out and not got back, over all threads.
int64_t live_heap_bytes();

/// While one lives, allocations on any thread are numbered from 0, and `count` of them from `first` fail.
class FailingAllocations {
 public:
  FailingAllocations(int64_t first, int64_t count);
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
  ~FailingAllocations();

  /// Whether any has failed since the latest of these was made.
  static bool happened();
};

}  // namespace lamina::test
