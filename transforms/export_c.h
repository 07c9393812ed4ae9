#pragma once

#include <lamina/transforms/jit.h>

#include <string>

namespace lamina {

struct ExportCOptions {
  /// The processor to make code for: this one, a level such as "x86-64-v3", or a model such as "znver3".
  std::string cpu = "native";
};

namespace internal {

void export_program(const StagedProgram& staged, const std::string& path, const ExportCOptions& options);

}  // namespace internal

/// Writes `f` as a C function, to the object file `path`.o and the header `path`.h. The last part of `path` is the
/// function's name. It links with the C library alone, and throws here if something in `f` would need more.
template <class Result, class... Args>
void export_c(const internal::Jitted<Result, Args...>& f, const std::string& path, const ExportCOptions& options = {}) {
  internal::export_program(program_of(f), path, options);
}

}  // namespace lamina
