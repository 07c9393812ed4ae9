#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/parameter_list.h>
#include <lamina/tensor/schema/signature.h>

#include <algorithm>
#include <vector>

namespace lamina::internal {
namespace {

using schema::Parameter;
using schema::Value;

Parameter positional_parameter(const ParameterEntry& entry, const ParameterFacts& facts, bool required) {
  Parameter parameter{
      .name = entry.name, .type = facts.type(), .required = required, .default_value = entry.default_value};
  if (entry.default_value) {
    if (required) fail("'", entry.name, "' has a default, so the parameters after it need one too.");
    if (!entry.default_value->fits(parameter.type)) {
      fail("the default of '", entry.name, "' is ", to_string(*entry.default_value), ", but it accepts ",
           to_string(parameter.type), ".");
    }
  } else if (!required && facts.is_std_optional) {
    parameter.default_value = Value();
  }
  return parameter;
}

/// A parameter is optional if those after it are, and it has a stated default or C++ can leave it out. But C++ cannot
/// skip one, so unless it is the last its value must be known: only that of a `std::optional` is.
size_t count_required(const std::vector<ParameterEntry>& entries, const SignatureFacts& signature) {
  const auto is_optional = [&](size_t i) {
    const ParameterFacts& facts = signature.parameters[i];
    if (entries[i].default_value || facts.member_names != nullptr) return true;
    const bool can_be_left_out =
        std::ranges::any_of(signature.calls.first(i + 1), [](PrefixCall call) { return call != nullptr; });
    return can_be_left_out && (i + 1 == entries.size() || facts.is_std_optional);
  };
  size_t count = entries.size();
  while (count > 0 && is_optional(count - 1)) --count;
  return count;
}

void append_options(std::vector<Parameter>& parameters, const ParameterFacts& facts) {
  const std::vector<ParameterEntry> members = parse_parameter_list(facts.member_names);
  const schema::Type types = facts.type();
  const Value defaults = facts.member_defaults();
  for (size_t i = 0; i < members.size(); ++i) {
    parameters.push_back({.name = members[i].name,
                          .type = types.contained()[i],
                          .required = false,
                          .keyword_only = true,
                          .default_value = defaults.items()[i]});
  }
}

void check_distinct(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    if (std::ranges::count(parameters, parameter.name, &Parameter::name) > 1) {
      fail("two parameters are named '", parameter.name, "'.");
    }
  }
}

/// Runs the shortest C++ call that takes every argument given.
class DerivedBody final : public OperationBody {
 public:
  DerivedBody(std::span<const PrefixCall> calls, std::shared_ptr<const void> function)
      : calls_(calls), function_(std::move(function)) {}

  Value run(const std::vector<Parameter>& parameters, std::vector<Argument> arguments) const override {
    size_t count = arguments.size();
    while (count > 0 && arguments[count - 1].value == nullptr) --count;
    count = std::min(count, calls_.size() - 1);  // All the members of an options struct are one C++ argument.
    while (calls_[count] == nullptr) ++count;
    for (size_t i = 0; i < count; ++i) {
      if (arguments[i].value != nullptr || parameters[i].keyword_only) continue;
      arguments[i].value = &parameters[i].default_value.value();
    }
    return calls_[count](function_.get(), arguments.data());
  }

 private:
  std::span<const PrefixCall> calls_;
  std::shared_ptr<const void> function_;
};

}  // namespace

struct SchemaAccess {
  static schema::Schema make(auto&&... parts) { return {std::forward<decltype(parts)>(parts)...}; }
};

schema::Schema derive_schema(const std::string& name, std::string_view parameters, const SignatureFacts& signature,
                             std::shared_ptr<const void> function) {
  const Call call(name.c_str());
  const std::vector<ParameterEntry> entries = parse_parameter_list(parameters);
  if (entries.size() != signature.parameters.size()) {
    fail("'", parameters, "' names ", entries.size(), " parameters, but the function has ", signature.parameters.size(),
         ".");
  }

  const size_t required = count_required(entries, signature);
  std::vector<Parameter> derived;
  for (size_t i = 0; i < entries.size(); ++i) {
    const ParameterFacts& facts = signature.parameters[i];
    const bool is_struct = facts.member_names != nullptr;
    if (is_struct != (entries[i].name == kOptionsName) || (is_struct && i + 1 != entries.size())) {
      fail("a struct with LAMINA_FIELDS must be the last parameter and be named **, and nothing else can be named so.");
    }
    if (is_struct) {
      append_options(derived, facts);
    } else {
      derived.push_back(positional_parameter(entries[i], facts, i < required));
    }
  }
  check_distinct(derived);
  return SchemaAccess::make(name, std::move(derived), signature.result(),
                            std::make_shared<DerivedBody>(signature.calls, std::move(function)));
}

}  // namespace lamina::internal
