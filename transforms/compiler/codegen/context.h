#pragma once

#include <lamina/transforms/compiler/codegen/builder.h>

#include <map>
#include <memory>
#include <string>

namespace lamina::internal::codegen {

/// Plans one workspace. A block is free for the next request once the last pointer to its offset has gone.
class Arena {
 public:
  using Block = std::shared_ptr<const int64_t>;

  Block reserve(int64_t bytes);
  int64_t peak_bytes() const { return peak_bytes_; }

 private:
  std::map<int64_t, int64_t> ends_;  // Of the blocks in use, by their starts.
  int64_t peak_bytes_ = 0;
};

/// What code is made for.
struct Machine {
  int vector_bytes;
  int threads;
  /// Uses vectors and threads even where they do not pay, for tests.
  bool ignores_cost = false;
};

/// All that belongs to the routine that is being made.
struct Draft {
  Machine machine;
  Builder code;
  Arena shared_space{};
  Arena own_space{};
  std::map<std::string, int64_t> constant_offsets{};
  /// The least work that has been found too much to unroll.
  int64_t least_refused = INT64_MAX;
};

/// Where in a routine the next instructions go.
struct Context {
  Builder& code() const { return draft->code; }

  /// Whether so many operations should be written out, rather than be a loop.
  bool unrolls(int64_t work) const {
    if (work > limit) draft->least_refused = std::min(draft->least_refused, work);
    return work <= limit;
  }

  Draft* draft;
  int64_t limit;
  /// More than 1 inside a loop that takes a vector of its iterations at a time.
  int lanes = 1;
  bool is_in_part = false;
};

}  // namespace lamina::internal::codegen
