#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/operations.h>

#include <algorithm>
#include <utility>

namespace lamina::internal::exported {

bool Arguments::has(std::string_view name) const {
  const auto found = std::ranges::find(given_, name, &schema::Keyword::name);
  return found != given_.end() && !found->value.is_none();
}

Value Arguments::take(std::string_view name) {
  if (!has(name)) fail("the argument ", name, " is missing.");
  return take(name, {});
}

Value Arguments::take(std::string_view name, Value otherwise) {
  if (!has(name)) return otherwise;
  const auto found = std::ranges::find(given_, name, &schema::Keyword::name);
  Value value = std::move(found->value);
  given_.erase(found);
  return value;
}

Value Arguments::take_next() {
  if (given_.empty()) fail("an argument is missing.");
  return take(std::string(given_[0].name));
}

void Arguments::check_all_taken() const {
  for (const auto& [name, value] : given_) {
    if (!value.is_none()) fail("lamina lacks its argument ", io::in_quotes(name), ".");
  }
}

Shape Arguments::integers(std::string_view name) {
  const Value value = take(name);
  if (value.kind() == schema::Kind::kInt) return {value.as_int()};
  Shape numbers;
  for (const Value& item : value.items()) numbers.push_back(item.as_int());
  return numbers;
}

DType Arguments::dtype(DType otherwise) {
  const std::string name = take("dtype", otherwise).as_string();
  const DType* found = std::ranges::find(kAllDTypes, name, [](DType dtype) { return to_string(dtype); });
  if (found == std::end(kAllDTypes)) fail("no dtype is named ", io::in_quotes(name), ".");
  return *found;
}

Value call_schema(const std::string& name, Arguments& arguments, const Renames& renames) {
  std::vector<schema::Keyword> keywords;
  for (auto& [given, value] : arguments.take_rest()) {
    const auto renamed = renames.find(given);
    std::string own = given == "self" ? "input" : given;
    if (renamed != renames.end()) own = renamed->second;
    if (!own.empty() && !value.is_none()) keywords.push_back({std::move(own), std::move(value)});
  }
  return schema::call(name, {}, keywords);
}

void add_as(OperationTable& table, const char* names, const std::function<Value(Arguments&)>& run,
            Operation::Sharing sharing) {
  for (const auto name : absl::StrSplit(names, ' ')) table[absl::StrCat("aten.", name)] = {run, sharing};
}

void add_renamed(OperationTable& table, const char* names, const std::string& own_name, const Renames& renames,
                 Operation::Sharing sharing) {
  add_as(table, names, [=](Arguments& a) { return call_schema(own_name, a, renames); }, sharing);
}

void add_namesakes(OperationTable& table, const char* names, Operation::Sharing sharing) {
  for (const std::string& name : std::vector<std::string>(absl::StrSplit(names, ' ')))
    add_renamed(table, name.c_str(), name, {}, sharing);
}

Value list_of(const std::vector<Tensor>& tensors) { return Value::list({tensors.begin(), tensors.end()}); }

const OperationTable& operation_table() {
  static const auto* const table = [] {
    auto* all = new OperationTable;
    for (const auto add : {add_pointwise_operations, add_reductions, add_shape_operations, add_factories, add_layers,
                           add_number_operations})
      add(*all);
    return all;
  }();
  return *table;
}

}  // namespace lamina::internal::exported
