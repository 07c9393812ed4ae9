#pragma once

#include <string>
#include <vector>

#include "conformance/case.h"

namespace lamina::conformance {

/// Runs a case through the schemas, eagerly and compiled, and says each way in which lamina departs from it.
std::vector<std::string> replay(const Case& expected);

}  // namespace lamina::conformance
