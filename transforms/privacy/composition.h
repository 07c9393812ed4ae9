#pragma once

#include <lamina/transforms/privacy/accounting.h>

#include <vector>

namespace lamina::internal {

/// A close upper bound on the epsilon of all the steps together, whose settings are valid.
double least_epsilon(const std::vector<privacy::Steps>& history, double delta);

}  // namespace lamina::internal
