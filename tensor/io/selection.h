#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/tensor/io/types.h>

namespace lamina::internal::io {

/// Which of a file's entries the `LoadOptions` ask for, and under which names.
class EntrySelection {
 public:
  /// Refuses a name that the file has neither as an entry nor tied to one.
  EntrySelection(const LoadOptions& options, absl::FunctionRef<bool(const std::string&)> file_has);

  bool must_read(const std::string& name) const;

  /// The entries that were asked for, given those that were read.
  NamedTensors named_as_asked(NamedTensors read) const;

 private:
  const EntryNames& names_;
  std::map<std::string, std::string> aliases_;
  std::set<std::string> aliased_;
};

}  // namespace lamina::internal::io
