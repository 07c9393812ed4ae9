#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace example {

/// For each method, the examples that it does in a second at each batch size.
using Rates = std::map<std::string, std::map<int64_t, double>>;

/// Writes an SVG chart with a line for each method, on logarithmic axes.
void write_chart(const std::string& path, const Rates& rates);

}  // namespace example
