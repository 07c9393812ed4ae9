#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/modes.h>

namespace lamina::internal {

std::string name_of(Mode mode) { return kModeNames[static_cast<size_t>(mode)]; }

Mode parse_mode(std::string_view name, std::initializer_list<Mode> accepted) {
  std::string names;
  for (const Mode mode : accepted) {
    if (name_of(mode) == name) return mode;
    names += (names.empty() ? "" : ", ") + name_of(mode);
  }
  const Call call("parse");
  fail("\"", name, "\" is not one of: ", names, ".");
}

}  // namespace lamina::internal
