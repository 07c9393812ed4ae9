// Printing and parsing of types.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/type.h>

#include <ostream>

namespace lamina::schema {
namespace {

const char* name_of(Kind kind) {
  switch (kind) {
    case Kind::kTensor: return "Tensor";
    case Kind::kBool: return "bool";
    case Kind::kInt: return "int";
    case Kind::kFloat: return "float";
    case Kind::kComplex: return "complex";
    case Kind::kNumber: return "Number";
    case Kind::kStr: return "str";
    case Kind::kList: return "List";
    case Kind::kTuple: return "Tuple";
    case Kind::kNone: return "None";
    case Kind::kOptional: return "Optional";
    case Kind::kUnion: return "Union";
  }
  __builtin_unreachable();
}

std::string listed(const std::vector<Type>& types, std::string (Type::*form)() const) {
  return absl::StrJoin(types, ", ", [&](std::string* out, const Type& type) { *out += (type.*form)(); });
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Type whole() {
    Type result = type(0);
    skip_spaces();
    if (!rest_.empty()) fail_expecting("the end");
    return result;
  }

 private:
  // Types are walked by recursion, so text must not choose the depth of the stack.
  static constexpr int kMaxDepth = 64;

  Type type(int depth) {
    check_depth(depth);
    for (Type result = bare_type(depth + 1);; check_depth(++depth)) {
      if (take("?")) {
        result = Type::optional(result);
      } else if (take("[]")) {
        result = Type::list(result);
      } else {
        return result;
      }
    }
  }

  Type bare_type(int depth) {
    if (take("(")) return Type::tuple(types_until(")", depth));
    if (take("Tuple[")) return Type::tuple(types_until("]", depth));
    if (take("Union(")) return Type::union_of(types_until(")", depth));
    if (take("Union[")) return Type::union_of(types_until("]", depth));
    if (take("List[")) return Type::list(element(depth));
    if (take("Optional[")) return Type::optional(element(depth));
    for (const Type& simple : {Type::tensor(), Type::boolean(), Type::integer(), Type::floating(), Type::complex(),
                               Type::number(), Type::string(), Type::none()}) {
      if (take(name_of(simple.kind()))) return simple;
    }
    fail_expecting("a type");
  }

  Type element(int depth) {
    Type result = type(depth);
    expect("]");
    return result;
  }

  std::vector<Type> types_until(std::string_view closer, int depth) {
    std::vector<Type> types;
    if (take(closer)) return types;
    do types.push_back(type(depth));
    while (take(","));
    expect(closer);
    return types;
  }

  void skip_spaces() {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail_expecting(token);
  }

  static void check_depth(int depth) {
    if (depth > kMaxDepth) internal::fail("a type can be nested at most ", kMaxDepth, " deep.");
  }

  [[noreturn]] void fail_expecting(std::string_view expected) const {
    internal::fail("expected ", expected, " at position ", text_.size() - rest_.size(), " of \"", text_, "\".");
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Type Type::parse(std::string_view text) {
  const internal::Call call("Type::parse");
  return Parser(text).whole();
}

std::string Type::str() const {
  switch (kind_) {
    case Kind::kList: return contained_.front().str() + "[]";
    case Kind::kOptional: return contained_.front().str() + "?";
    case Kind::kTuple: return absl::StrCat("(", listed(contained_, &Type::str), ")");
    case Kind::kUnion: return absl::StrCat("Union(", listed(contained_, &Type::str), ")");
    default: return name_of(kind_);
  }
}

std::string Type::annotation_str() const {
  if (kind_ == Kind::kOptional) return absl::StrCat("Optional[", contained_.front().annotation_str(), "]");
  if (contained_.empty() && kind_ != Kind::kTuple) return name_of(kind_);
  return absl::StrCat(name_of(kind_), "[", listed(contained_, &Type::annotation_str), "]");
}

std::string to_string(const Type& type) { return type.annotation_str(); }
std::ostream& operator<<(std::ostream& out, const Type& type) { return out << to_string(type); }

}  // namespace lamina::schema
