#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/io/source.h>

#include <lamina/tensor/io/types.h>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// How elements lie in a file, and how they become a tensor.
namespace lamina::internal::io {

/// An element type that can be loaded.
struct StoredType {
  std::string_view npy_name;  ///< Without the byte order. It is empty if NumPy lacks the type.
  std::string_view safetensors_name;
  size_t size;
  DType dtype;  ///< What it is loaded as.
  /// Converts whole elements to `dtype`. It is null if their bytes need no change.
  void (*convert)(std::span<const std::byte> stored, std::byte* out);
};

/// The type whose name in `format`, such as `&StoredType::npy_name`, is `name`, or null.
const StoredType* find_stored_type(std::string_view StoredType::* format, std::string_view name);

/// `type`, or if that widens a half and `options` say not to, the type that keeps it.
const StoredType& as_asked(const StoredType& type, const LoadOptions& options);

/// The type in which `dtype` is saved.
const StoredType& stored_type_of(DType dtype);

/// What a header says of one tensor. The shape has passed `check_shape`, so its sizes in bytes do not overflow.
struct StoredTensor {
  const StoredType* type = nullptr;  ///< Null if it cannot be loaded.
  Shape shape{};
  bool big_endian = false;
  bool column_major = false;
  std::string spelling{};   ///< Of the dtype, in the file.
  std::string_view kind{};  ///< For a dtype that cannot be loaded, a word such as "complex", or empty.

  FileEntry as_entry() const { return {shape, type != nullptr ? std::optional(type->dtype) : std::nullopt, spelling}; }

  uint64_t stored_bytes() const { return numel_of(shape) * type->size; }
};

/// Counts the memory that a file's tensors will take, before any is allocated.
class MemoryBudget {
 public:
  explicit MemoryBudget(const LoadOptions& options) : options_(options) {}

  /// It also refuses a dtype that cannot be loaded.
  void reserve(const StoredTensor& stored);

 private:
  const LoadOptions& options_;
  uint64_t reserved_ = 0;
};

/// Reads or maps the elements that come next in `source`.
Tensor read_tensor(Source& source, StoredTensor stored, const LoadOptions& options = {});

}  // namespace lamina::internal::io
