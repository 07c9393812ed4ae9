#pragma once

#include <lamina/tensor/io/errors.h>

// A file of another format is named as what it is, rather than as a corrupt one of the format that was expected.
namespace lamina::internal::io {

enum class Format : uint8_t { kNpy, kNpz, kSafetensors, kJson, kForeign };

/// Throws if the first bytes of the file show it to be something other than `expected`.
void check_not_of_another_format(const std::string& path, Format expected);

/// `file_call`, for reading a file that should be of the `expected` format.
template <class Body>
auto reading_call(const char* call_name, const std::string& path, Format expected, const Body& body) {
  return file_call(call_name, path, [&] {
    try {
      return body();
    } catch (const Error&) {
      check_not_of_another_format(path, expected);
      throw;
    }
  });
}

}  // namespace lamina::internal::io
