#pragma once

#include <lamina/tensor/backend/routine.h>

#include <string>

namespace lamina::internal::backend {

/// What every generated function takes, with the number of its part. It gives a status.
struct Frame {
  using Function = int (*)(const Frame* frame, int64_t part);

  void* const* arguments;
  std::byte* workspace;
  const std::byte* constants;
  int (*run_parts)(Function function, const Frame* frame, int64_t parts);
};

struct ModuleText {
  std::string text;  ///< In LLVM's language. The routine is the internal function `routine.0`.
  int64_t workspace_bytes;
};

/// Code that `stands_alone` calls nothing but the C library.
ModuleText module_text(const Routine& routine, int vector_bytes, bool stands_alone);

}  // namespace lamina::internal::backend
