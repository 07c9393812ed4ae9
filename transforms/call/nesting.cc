#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/call/nesting.h>

namespace lamina::internal {
namespace {

constexpr int kMostNestedCalls = 256;
constinit thread_local int nested_calls = 0;

}  // namespace

NestedCall::NestedCall(const char* name) {
  if (nested_calls == kMostNestedCalls) {
    const Call call(name);
    fail(Cause::kResourceExhausted, "calls can nest at most ", kMostNestedCalls, " deep. Does a recursion never end?");
  }
  ++nested_calls;
}

NestedCall::~NestedCall() { --nested_calls; }

}  // namespace lamina::internal
