#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/define.h>
#include <lamina/tensor/schema/parameter_list.h>
#include <lamina/tensor/schema/registry.h>
#include <lamina/tensor/schema/spelling.h>

#include <lamina/tensor/core/process_mutex.h>
#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

namespace lamina::internal {
namespace {

using schema::Parameter;
using schema::Schema;

bool extends(const Schema& longer, const Schema& shorter) {
  const auto [extra, unmatched] =
      std::ranges::mismatch(longer.parameters(), shorter.parameters(), {}, &Parameter::type, &Parameter::type);
  return unmatched == shorter.parameters().end() && longer.result() == shorter.result() &&
         (shorter.parameters().empty() || shorter.parameters().front().name == longer.parameters().front().name) &&
         std::ranges::none_of(extra, longer.parameters().end(), &Parameter::required);
}

Registry& registry() {
  const std::scoped_lock lock(mutex_of(SharedState::kSchemas));
  // It is never destroyed, so that destructors of static objects can use it.
  static Registry* const kRegistry = [] {
    auto built_in = std::make_unique<Registry>();
#define LAMINA_ADD(group) group(*built_in);
    LAMINA_SCHEMA_GROUPS(LAMINA_ADD)
#undef LAMINA_ADD
    return built_in.release();
  }();
  return *kRegistry;
}

constexpr const char* kDefine = "schema::define";

void check_definable(const std::string& name, bool has_function) {
  const Call call(kDefine);
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  if (!std::ranges::all_of(parts, is_identifier)) {
    fail("'", name, "' cannot name an operation. Use identifiers joined by dots, such as 'my_lib.soft_clip'.");
  }
  if (!has_function) fail("the function given for '", name, "' is null.");
}

}  // namespace

void Registry::add(std::string_view name, std::string_view parameters, const SignatureFacts& signature,
                   const void* function) {
  const std::string dotted = absl::StrReplaceAll(std::string(name), {{"::", "."}});
  Schema overload = derive_schema(dotted, parameters, signature, {function, [](const void* /*unowned*/) {}});
  std::vector<Schema>& overloads = operations_[dotted];
  std::erase_if(overloads, [&](const Schema& earlier) { return extends(overload, earlier); });
  overloads.push_back(std::move(overload));
}

void Registry::define(const Schema& operation) {
  const std::scoped_lock lock(mutex_of(SharedState::kSchemas));
  if (operations_.try_emplace(operation.name(), std::vector{operation}).second) return;
  const Call call(kDefine);
  fail("an operation is already named '", operation.name(), "'. Choose another name, or add a prefix and a dot.");
}

std::vector<std::string> Registry::names() const {
  const std::scoped_lock lock(mutex_of(SharedState::kSchemas));
  std::vector<std::string> names;
  names.reserve(operations_.size());
  for (const auto& [name, overloads] : operations_) names.push_back(name);
  return names;
}

const std::vector<Schema>& Registry::overloads(std::string_view name) const {
  {
    const std::scoped_lock lock(mutex_of(SharedState::kSchemas));
    if (const auto found = operations_.find(name); found != operations_.end()) return found->second;
  }
  const Call call("schema");
  const std::vector<std::string> close = closest_names(name, names());
  fail("no operation is named '", name, "'. ",
       close.empty() ? "schema::operations() lists them." : "Did you mean " + absl::StrJoin(close, " or ") + "?");
}

Schema define_operation(const std::string& name, std::string_view parameters, const SignatureFacts& signature,
                        std::shared_ptr<const void> function) {
  check_definable(name, function != nullptr);
  Schema operation = derive_schema(name, parameters, signature, std::move(function));
  registry().define(operation);
  return operation;
}

}  // namespace lamina::internal

namespace lamina::schema {

std::vector<std::string> operations() { return internal::registry().names(); }

std::vector<Schema> lookup(std::string_view name) { return internal::registry().overloads(name); }

Value call(std::string_view name, const std::vector<Value>& positional, const std::vector<Keyword>& keywords) {
  const std::vector<Schema>& overloads = internal::registry().overloads(name);
  if (overloads.size() == 1) return overloads.front().call(positional, keywords);
  std::string problems;
  for (const Schema& overload : overloads) {
    const std::optional<std::string> problem = overload.why_not_callable(positional, keywords);
    if (!problem) return overload.call(positional, keywords);
    absl::StrAppend(&problems, "\n  ", to_string(overload), "\n    ", *problem);
  }
  const internal::Call call(overloads.front().name().c_str());
  internal::fail("the arguments suit none of its overloads.", problems);
}

}  // namespace lamina::schema
