#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/io/selection.h>

namespace lamina::internal::io {

EntrySelection::EntrySelection(const LoadOptions& options, absl::FunctionRef<bool(const std::string&)> file_has)
    : names_(options.names) {
  const auto check_has = [&](const std::string& name) {
    if (!file_has(name)) fail_as(absl::StatusCode::kNotFound, {"it has no entry named ", in_quotes(name), "."});
  };
  for (const auto& [name, stored] : options.tied) {
    if (file_has(name) || !names_.includes(name)) continue;
    check_has(stored);
    aliases_.emplace(name, stored);
    aliased_.insert(stored);
  }
  for (const std::string& name : names_.chosen().value_or(std::set<std::string>())) {
    if (!aliases_.contains(name)) check_has(name);
  }
}

bool EntrySelection::must_read(const std::string& name) const {
  return names_.includes(name) || aliased_.contains(name);
}

NamedTensors EntrySelection::named_as_asked(NamedTensors read) const {
  for (const auto& [name, stored] : aliases_) read[name] = read.at(stored);
  for (const std::string& stored : aliased_) {
    if (!names_.includes(stored)) read.erase(stored);
  }
  return read;
}

}  // namespace lamina::internal::io
