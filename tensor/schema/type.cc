#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/type.h>

#include <algorithm>

namespace lamina::schema {
namespace {

using internal::Call;
using internal::fail;

/// The types that `types` stand for, with no Union, Optional or Number among them.
std::vector<Type> alternatives(const std::vector<Type>& types) {
  std::vector<Type> flat;
  for (const Type& type : types) {
    std::vector<Type> parts = {type};
    if (type.kind() == Kind::kNumber) parts = {Type::integer(), Type::floating(), Type::complex()};
    if (type.kind() == Kind::kUnion || type.kind() == Kind::kOptional) parts = alternatives(type.contained());
    flat.insert(flat.end(), parts.begin(), parts.end());
  }
  return flat;
}

bool precedes(const Type& a, const Type& b) {
  if (a.kind() != b.kind()) return a.kind() < b.kind();
  return std::ranges::lexicographical_compare(a.contained(), b.contained(), precedes);
}

/// `is_subtype_of`, between two alternatives.
bool is_covered(const Type& a, const Type& b) {
  if (a.kind() != Kind::kTuple || b.kind() != Kind::kTuple) return a == b;
  return std::ranges::equal(a.contained(), b.contained(), &Type::is_subtype_of);
}

std::string why_not_covered(const Type& a, const Type& b) {
  if (a.kind() != b.kind()) return "they are different kinds of type";
  if (a.kind() == Kind::kList) return "lists are invariant, so their element types must be equal";
  const std::vector<Type>& elements = a.contained();
  if (elements.size() != b.contained().size()) {
    return absl::StrCat("their lengths are ", elements.size(), " and ", b.contained().size());
  }
  const auto [mine, theirs] = std::ranges::mismatch(elements, b.contained(), &Type::is_subtype_of);
  return absl::StrCat("at element ", mine - elements.begin(), ", ", mine->why_not_subtype_of(*theirs).value());
}

}  // namespace

Type::Type(Kind kind, std::vector<Type> contained) : kind_(kind), contained_(std::move(contained)) {}

Type Type::list(Type element) { return Type(Kind::kList, {std::move(element)}); }
Type Type::tuple(std::vector<Type> elements) { return Type(Kind::kTuple, std::move(elements)); }
Type Type::optional(const Type& type) { return join({type, none()}); }

Type Type::join(const std::vector<Type>& types) {
  const Call call("Type::join");
  if (types.empty()) fail("a union needs members, and got none.");
  std::vector<Type> members;
  for (const Type& type : alternatives(types)) {
    if (std::ranges::any_of(members, [&](const Type& member) { return is_covered(type, member); })) continue;
    std::erase_if(members, [&](const Type& member) { return is_covered(member, type); });
    members.push_back(type);
  }
  const auto is_numeric = [](const Type& type) { return number().can_hold(type); };
  if (std::ranges::count_if(members, is_numeric) == 3) {
    std::erase_if(members, is_numeric);
    members.push_back(number());
  }
  std::ranges::sort(members, precedes);
  if (members.size() == 1) return members.front();
  const Kind kind = members.size() == 2 && members.back() == none() ? Kind::kOptional : Kind::kUnion;
  return Type(kind, std::move(members));
}

Type Type::union_of(const std::vector<Type>& members) {
  const Call call("Type::union_of");
  Type result = join(members);
  if (members.size() == 1 || alternatives({result}).size() == 1) {
    fail("a union needs two or more members, and these come to just ", to_string(result), ". Use that type itself.");
  }
  return result;
}

bool Type::is_subtype_of(const Type& other) const { return !subtract({other}); }

std::optional<std::string> Type::why_not_subtype_of(const Type& other) const {
  const std::optional<Type> rest = subtract({other});
  if (!rest) return std::nullopt;
  const std::string claim = absl::StrCat(to_string(*this), " is not a subtype of ", to_string(other), ": ");
  if (alternatives({*this}).size() > 1) return absl::StrCat(claim, "it can be ", to_string(*rest));
  if (alternatives({other}).size() > 1) return absl::StrCat(claim, "no member can hold it");
  return claim + why_not_covered(*this, other);
}

std::optional<Type> Type::subtract(const std::vector<Type>& types) const {
  std::vector<Type> rest = alternatives({*this});
  const size_t count = rest.size();
  for (const Type& removed : alternatives(types)) {
    std::erase_if(rest, [&](const Type& member) { return is_covered(member, removed); });
  }
  if (rest.empty()) return std::nullopt;
  return rest.size() == count ? *this : join(rest);
}

std::optional<Type> Type::to_optional() const {
  if (kind_ != Kind::kOptional) return std::nullopt;
  return *this;
}

bool operator==(const Type& a, const Type& b) { return a.kind_ == b.kind_ && a.contained_ == b.contained_; }

}  // namespace lamina::schema
