#pragma once

#include <lamina/tensor/core/tensor.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

// What the functions for all formats take and give.
namespace lamina {

/// Some of a file's entries, as `{"a", "b"}` or a vector; by default, all.
class EntryNames {
 public:
  EntryNames() = default;
  EntryNames(std::initializer_list<std::string> names) : names_(std::in_place, names) {}
  EntryNames(const std::vector<std::string>& names) : names_(std::in_place, names.begin(), names.end()) {}

  bool includes(const std::string& name) const { return !names_ || names_->contains(name); }
  /// Nothing stands for all.
  const std::optional<std::set<std::string>>& chosen() const { return names_; }

 private:
  std::optional<std::set<std::string>> names_;
};

struct LoadOptions {
  /// A file whose tensors would take more memory, once widened, is refused before any is allocated.
  uint64_t max_bytes = uint64_t{16} << 30;
  /// The entries to load. The others are not read, and can be of any dtype.
  EntryNames names{};
  /// For weights that a checkpoint stores once: each name that the file may lack, and the entry that stands for it.
  std::map<std::string, std::string> tied{};
  /// Whether float16 and bfloat16 become float32.
  bool widen = true;
  /// Whether tensors that can be used as they lie in the file are mapped rather than read. The file must then not be
  /// written to while they live, though it can be deleted, or replaced as lamina's own saving does.
  bool map = false;
};

/// What a file's header says of one entry.
struct FileEntry {
  Shape shape;
  std::optional<DType> dtype;  ///< Once it is loaded and widened, or nothing if it cannot be.
  std::string stored_dtype;    ///< As the file spells it, such as "<U3" or "BF16".
};

namespace internal {

using NamedTensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;
using Listing = std::map<std::string, FileEntry>;

}  // namespace internal
}  // namespace lamina
