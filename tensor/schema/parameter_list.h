#pragma once

#include <lamina/tensor/schema/value.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reads the text that names a function's parameters, such as "input, dims=[0, 1], **".
namespace lamina::internal {

/// What stands for an options struct.
inline constexpr std::string_view kOptionsName = "**";

struct ParameterEntry {
  std::string name;
  std::optional<schema::Value> default_value{};
};

std::vector<ParameterEntry> parse_parameter_list(std::string_view text);

/// Whether `text` is ASCII letters, digits and underscores, and starts with no digit.
bool is_identifier(std::string_view text);

}  // namespace lamina::internal
