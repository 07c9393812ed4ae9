#include <absl/strings/ascii.h>
#include <lamina/tensor/schema/spelling.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace lamina::internal {
namespace {

/// How many characters must be inserted, removed or replaced, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> closest_names(std::string_view wrong, const std::vector<std::string>& names) {
  const auto last_part = [](std::string_view name) { return name.substr(name.rfind('.') + 1); };
  std::vector<std::string> best;
  size_t least = std::max<size_t>(2, last_part(wrong).size() / 3);
  for (const std::string& name : names) {
    const size_t distance = edit_distance(last_part(wrong), last_part(name));
    if (distance > least) continue;
    if (distance < std::exchange(least, distance)) best.clear();
    best.push_back(name);
  }
  return best;
}

}  // namespace lamina::internal
