#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/modes.h>

#include <array>

namespace lamina::internal {

std::string name_of(Mode mode) {
#define LAMINA_NAME(tag, name) name,
  constexpr std::array kNames = {LAMINA_MODES(LAMINA_NAME)};
#undef LAMINA_NAME
  return kNames.at(static_cast<size_t>(mode));
}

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
