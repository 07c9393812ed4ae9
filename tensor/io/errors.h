#pragma once

#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/fail.h>

#include <initializer_list>
#include <string>
#include <string_view>

// Errors that say which file, and which entry of it, went wrong.
namespace lamina::internal::io {

/// Like `fail`, with any status code.
[[noreturn]] void fail_as(absl::StatusCode code, std::initializer_list<Text> parts);

/// Refuses a file that is truncated or inconsistent.
template <class... Parts>
[[noreturn]] void fail_corrupt(const Parts&... parts) {
  fail_as(absl::StatusCode::kDataLoss, {parts...});
}

/// Reports that the system refused to do `action`, such as "open it".
[[noreturn]] void fail_system(const char* action, int error_number);

/// Text from a file, made short and printable for a message.
std::string excerpt(std::string_view text);
std::string in_quotes(std::string_view text);

[[noreturn]] void rethrow_about(std::string_view subject, const Error& error);

/// Runs `body`, whose errors name `subject` after the call.
template <class Body>
auto about(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    rethrow_about(subject, error);
  }
}

template <class Body>
auto about_entry(std::string_view name, const Body& body) {
  return about("entry " + in_quotes(name), body);
}

/// Runs `body` as the operation `call_name` on the file at `path`.
template <class Body>
auto file_call(const char* call_name, const std::string& path, const Body& body) {
  const Call call(call_name);
  if (path.empty()) fail("the path is empty.");
  if (path.find('\0') != std::string::npos) fail("the path ", in_quotes(path), " contains a NUL character.");
  return about(path, body);
}

}  // namespace lamina::internal::io
