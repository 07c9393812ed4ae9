#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/body.h>
#include <lamina/tensor/schema/schema.h>

#include <algorithm>
#include <new>
#include <ostream>

namespace lamina::schema {
namespace {

using internal::Argument;

/// Matches the values of a call to the parameters of a schema.
class Binding {
 public:
  Binding(const Schema& schema, const std::vector<Value>& positional, const std::vector<Keyword>& keywords)
      : parameters_(schema.parameters()) {
    for (const Parameter& parameter : parameters_) {
      arguments_.push_back({schema.name().c_str(), parameter.name.c_str(), nullptr});
    }
    problem_ = place(positional);
    for (const Keyword& keyword : keywords) {
      if (!problem_) problem_ = place(keyword);
    }
    for (size_t i = 0; i < parameters_.size() && !problem_; ++i) problem_ = check(parameters_[i], arguments_[i].value);
  }

  using Problem = std::optional<std::string>;

  const Problem& problem() const { return problem_; }
  const std::vector<Argument>& arguments() const { return arguments_; }

 private:
  Problem place(const std::vector<Value>& positional) {
    const size_t room = std::ranges::count(parameters_, false, &Parameter::keyword_only);
    if (positional.size() > room) {
      return absl::StrCat("it got ", positional.size(), " positional arguments, but accepts at most ", room, ".");
    }
    for (size_t i = 0; i < positional.size(); ++i) arguments_[i].value = &positional[i];
    return std::nullopt;
  }

  Problem place(const Keyword& keyword) {
    const auto argument = std::ranges::find(arguments_, keyword.name, &Argument::name);
    if (argument == arguments_.end()) {
      const auto add_name = [](std::string* out, const Parameter& parameter) { *out += parameter.name; };
      return absl::StrCat("it has no argument '", keyword.name, "', only: ", absl::StrJoin(parameters_, ", ", add_name),
                          ".");
    }
    if (argument->value != nullptr) return absl::StrCat("argument '", keyword.name, "' is given twice.");
    argument->value = &keyword.value;
    return std::nullopt;
  }

  static Problem check(const Parameter& parameter, const Value* value) {
    if (value == nullptr ? !parameter.required : value->fits(parameter.type)) return std::nullopt;
    const std::string got = value == nullptr ? "nothing" : to_string(value->type());
    return absl::StrCat("argument '", parameter.name, "' got ", got, ", but accepts ", to_string(parameter.type), ".");
  }

  const std::vector<Parameter>& parameters_;
  std::vector<Argument> arguments_;
  Problem problem_;
};

}  // namespace

Schema::Schema(std::string name, std::vector<Parameter> parameters, Type result,
               std::shared_ptr<const internal::OperationBody> body)
    : name_(std::move(name)), parameters_(std::move(parameters)), result_(std::move(result)), body_(std::move(body)) {}

std::optional<std::string> Schema::why_not_callable(const std::vector<Value>& positional,
                                                    const std::vector<Keyword>& keywords) const {
  return Binding(*this, positional, keywords).problem();
}

Value Schema::call(const std::vector<Value>& positional, const std::vector<Keyword>& keywords) const {
  const Binding binding(*this, positional, keywords);
  if (binding.problem()) {
    const internal::Call call(name_.c_str());
    internal::fail(*binding.problem());
  }
  try {
    return body_->run(parameters_, binding.arguments());
  } catch (const std::bad_alloc&) {  // A list of values is far larger than the list of tensors that it holds.
    const internal::Call call(name_.c_str());
    internal::fail(internal::Cause::kResourceExhausted, "out of memory for its arguments or results.");
  }
}

std::string to_string(const Schema& schema) {
  std::vector<std::string> parts;
  bool keywords_began = false;
  for (const Parameter& parameter : schema.parameters()) {
    if (parameter.keyword_only && !std::exchange(keywords_began, true)) parts.emplace_back("*");
    parts.push_back(absl::StrCat(parameter.name, ": ", to_string(parameter.type)));
    if (parameter.required) continue;
    absl::StrAppend(&parts.back(), " = ", parameter.default_value ? to_string(*parameter.default_value) : "...");
  }
  return absl::StrCat(schema.name(), "(", absl::StrJoin(parts, ", "), ") -> ", to_string(schema.result()));
}

std::ostream& operator<<(std::ostream& out, const Schema& schema) { return out << to_string(schema); }

}  // namespace lamina::schema

namespace lamina::internal {

void Argument::refuse(std::string_view accepts) const {
  const Call call(operation);
  fail("argument '", name, "' got ", to_string(*value), ", but accepts ", accepts, ".");
}

}  // namespace lamina::internal
