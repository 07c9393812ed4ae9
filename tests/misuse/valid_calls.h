#pragma once

#include <string>
#include <vector>

#include "misuse/drawer.h"

namespace lamina::test {

/// The first arguments of calls that chance would seldom find. Most operations need none.
std::vector<Arguments> known_valid_calls(const std::string& name);

}  // namespace lamina::test
