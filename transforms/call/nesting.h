#pragma once

namespace lamina::internal {

/// Counts a running call that may push no level, such as a `cond` whose examples agree. The limit on levels would not
/// stop a recursion through it before the thread's stack overflows.
class NestedCall {
 public:
  explicit NestedCall(const char* name);
  NestedCall(const NestedCall&) = delete;
  NestedCall& operator=(const NestedCall&) = delete;
  ~NestedCall();
};

}  // namespace lamina::internal
