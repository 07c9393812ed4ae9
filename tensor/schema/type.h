#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lamina::schema {

/// The outermost form of a `Type`.
enum class Kind : uint8_t {
  kTensor,
  kBool,
  kInt,
  kFloat,
  kComplex,
  kNumber,  ///< int, float or complex.
  kStr,
  kList,
  kTuple,
  kNone,
  kOptional,  ///< None or one other type.
  kUnion,
};

/// The type of an argument or a result. It is always in canonical form, so `==` ignores how it was built.
class Type {
 public:
  /// The type of each `Kind`.
  static Type tensor() { return Type(Kind::kTensor); }
  static Type boolean() { return Type(Kind::kBool); }
  static Type integer() { return Type(Kind::kInt); }
  static Type floating() { return Type(Kind::kFloat); }
  static Type complex() { return Type(Kind::kComplex); }
  static Type number() { return Type(Kind::kNumber); }
  static Type string() { return Type(Kind::kStr); }
  static Type none() { return Type(Kind::kNone); }
  static Type list(Type element);
  static Type tuple(std::vector<Type> elements);

  /// `type` or None.
  static Type optional(const Type& type);

  /// Any of `members`. Nested unions and optionals are flattened, members that another covers are dropped, and the rest
  /// are sorted; the result may be Number or an Optional. It is an error if fewer than two types remain.
  static Type union_of(const std::vector<Type>& members);

  /// As `union_of`, but if one type remains, it is the result.
  static Type join(const std::vector<Type>& types);

  /// Reads either printed form.
  static Type parse(std::string_view text);

  Kind kind() const { return kind_; }

  /// The element of a List, the elements of a Tuple, or the members of a Union or an Optional, with None last.
  const std::vector<Type>& contained() const { return contained_; }

  /// Whether every value of this type is one of `other`. Tuples are covariant and lists are invariant.
  bool is_subtype_of(const Type& other) const;

  /// The reason that `is_subtype_of(other)` is false, or nothing if it is true.
  std::optional<std::string> why_not_subtype_of(const Type& other) const;

  /// `is_subtype_of`, the other way round.
  bool can_hold(const Type& other) const { return other.is_subtype_of(*this); }

  /// The members that none of `types` can hold, or nothing if there are none.
  std::optional<Type> subtract(const std::vector<Type>& types) const;

  /// This type as an Optional, or nothing unless it is None or one other type.
  std::optional<Type> to_optional() const;

  /// The short form: `Union(int, str)`, `int?`, `int[]`, `(int, str)`.
  std::string str() const;

  /// Python's form: `Union[int, str]`, `Optional[int]`, `List[int]`, `Tuple[int, str]`.
  std::string annotation_str() const;

  friend bool operator==(const Type& a, const Type& b);

 private:
  explicit Type(Kind kind, std::vector<Type> contained = {});

  Kind kind_;
  std::vector<Type> contained_;
};

/// Python's form.
std::string to_string(const Type& type);
std::ostream& operator<<(std::ostream& out, const Type& type);

}  // namespace lamina::schema
