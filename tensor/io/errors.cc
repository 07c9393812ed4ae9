#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <lamina/tensor/io/errors.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace lamina::internal::io {
namespace {

std::string call_prefix() { return absl::StrCat(Call::name_for_errors(), ": "); }

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

}  // namespace

void fail_as(absl::StatusCode code, std::initializer_list<Text> parts) {
  std::string message = call_prefix();
  for (const Text& part : parts) message += part.value;
  throw Error(code, message);
}

void fail_system(const char* action, int error_number) {
  // A limit on the size of files is a full disk by another name.
  const auto code = absl::ErrnoToStatusCode(error_number == EFBIG ? ENOSPC : error_number);
  fail_as(code, {"cannot ", action, ": ", std::generic_category().message(error_number), "."});
}

std::string excerpt(std::string_view text) {
  constexpr size_t kMaxLength = 200;
  size_t length = std::min(text.size(), kMaxLength);
  while (length > 0 && length < text.size() && continues_character(text[length])) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, absl::ascii_iscntrl, '?');
  return length < text.size() ? shown + "..." : shown;
}

std::string in_quotes(std::string_view text) { return absl::StrCat("\"", excerpt(text), "\""); }

void rethrow_about(std::string_view subject, const Error& error) {
  std::string_view cause = error.what();
  if (const std::string prefix = call_prefix(); cause.starts_with(prefix)) cause.remove_prefix(prefix.size());
  fail_as(error.code(), {subject, ": ", cause});
}

}  // namespace lamina::internal::io
