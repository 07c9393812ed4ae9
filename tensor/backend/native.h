#pragma once

#include <lamina/tensor/backend/routine.h>

#include <memory>
#include <span>
#include <string>

// From routines to machine code. The first of these calls loads the code generator, or throws if it is not installed.
namespace lamina::internal::backend {

struct Processor {
  std::string name;
  std::string features;
  int vector_bytes;
};

/// "native" is the one that runs this program.
Processor processor_named(const std::string& name);

/// A routine that has been loaded into this process.
class NativeCode {
 public:
  virtual ~NativeCode() = default;

  virtual int64_t workspace_bytes() const = 0;

  /// Gives the routine's status, which is 0 unless it failed. Without `kParts`, it neither allocates nor locks.
  virtual int run(void* const* arguments, std::byte* workspace) const noexcept = 0;
};

std::unique_ptr<const NativeCode> load_native(const Routine& routine, const Processor& processor);

std::string assembly_of(const Routine& routine, const Processor& processor);

struct ObjectFile {
  std::string bytes;
  int64_t workspace_bytes;
};

/// Defines the C function `int name(arguments..., void* workspace)`, which needs only the C library. The routine must
/// have no `kParts`.
ObjectFile object_file_of(const Routine& routine, const Processor& processor, const std::string& name);

}  // namespace lamina::internal::backend
