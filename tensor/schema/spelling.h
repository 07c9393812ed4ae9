#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lamina::internal {

/// Those of the dotted `names` that are nearest to `wrong`, if any are near. A missing or needless prefix costs
/// nothing.
std::vector<std::string> closest_names(std::string_view wrong, const std::vector<std::string>& names);

}  // namespace lamina::internal
