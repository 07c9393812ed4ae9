#pragma once

#include <lamina/tensor/io/errors.h>
#include <optional>

// A file of another format is named as what it is, rather than as a corrupt one of the format that was expected.
namespace lamina::internal::io {

enum class Format : uint8_t { kNpy, kNpz, kSafetensors, kJson, kForeign };

/// What the first bytes of a file show it to be, if anything.
std::optional<Format> format_of(const std::string& path);

/// Throws if the first bytes of the file show it to be something other than `expected`.
void check_not_of_another_format(const std::string& path, Format expected);

/// Runs `body`, which reads the file. If that fails and the file is not of the `expected` format, the error says what
/// it is.
template <class Body>
auto naming_other_formats(const std::string& path, Format expected, const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    check_not_of_another_format(path, expected);
    throw;
  }
}

/// The same as a `file_call`.
template <class Body>
auto reading_call(const char* call_name, const std::string& path, Format expected, const Body& body) {
  return file_call(call_name, path, [&] { return naming_other_formats(path, expected, body); });
}

}  // namespace lamina::internal::io
