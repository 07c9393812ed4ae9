#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/fail.h>

namespace lamina::internal {
namespace {

absl::StatusCode code_of(Cause cause) {
  switch (cause) {
    case Cause::kInvalidArgument: return absl::StatusCode::kInvalidArgument;
    case Cause::kOutOfRange: return absl::StatusCode::kOutOfRange;
    case Cause::kFailedPrecondition: return absl::StatusCode::kFailedPrecondition;
    case Cause::kResourceExhausted: return absl::StatusCode::kResourceExhausted;
  }
  __builtin_unreachable();
}

}  // namespace

Text::Text(const char* text) : value(text) {}
Text::Text(std::string_view text) : value(text) {}
Text::Text(const std::string& text) : Text(std::string_view(text)) {}
Text::Text(double number) : value(absl::StrCat(number)) {}
Text::Text(DType dtype) : value(to_string(dtype)) {}
Text::Text(const Shape& shape) : value(to_string(shape)) {}
Text::Text(const Dims& dims) : Text(Shape(dims.begin(), dims.end())) {}

void raise(Cause cause, std::initializer_list<Text> parts) {
  std::string message = absl::StrCat(Call::name_for_errors(), ": ");
  for (const Text& part : parts) message += part.value;
  throw Error(code_of(cause), message);
}

}  // namespace lamina::internal
