#pragma once

#include <lamina/tensor/core/scalar.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/schema/type.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace lamina::schema {

/// An argument or a result whose type is known only at run time. Braces make a list.
class Value {
 public:
  /// None.
  Value();
  Value(std::nullopt_t /*none*/) : Value() {}
  Value(Tensor tensor);
  Value(Scalar number);
  template <internal::AnyNumber T>
  Value(T number) : Value(Scalar(number)) {}
  Value(const char* text);
  Value(std::string text);
  /// The dtype's name.
  Value(DType dtype);
  Value(std::initializer_list<Value> items);

  /// The kinds that no constructor gives from a C++ value.
  static Value list(std::vector<Value> items);
  static Value tuple(std::vector<Value> items);
  static Value complex(double real, double imaginary);

  // Defined out of line, since each file that registers operations would otherwise compile them many times over.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  /// Never Number, Optional or Union.
  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }

  /// The narrowest type. That of an empty list is List[Tensor], though it fits any list.
  Type type() const;

  /// Whether a parameter of `type` accepts this. As in Python, an int will do for a float, and a tuple for a list or
  /// the reverse.
  bool fits(const Type& type) const;

  /// The contents. It is an error if they are of another type, except that `as_float` also reads an int.
  const Tensor& as_tensor() const;
  bool as_bool() const;
  int64_t as_int() const;
  double as_float() const;
  /// The real and imaginary parts.
  std::pair<double, double> as_complex() const;
  /// A bool or any number.
  Scalar as_scalar() const;
  const std::string& as_string() const;
  /// The items of a list or a tuple.
  const std::vector<Value>& items() const;

  /// Every tensor inside, depth first.
  std::vector<Tensor> tensors() const;

 private:
  void expect(std::initializer_list<Kind> kinds, const char* wanted) const;

  Kind kind_ = Kind::kNone;
  Tensor tensor_;
  Scalar number_ = 0;
  std::string text_;
  std::vector<Value> items_;
};

/// As Python writes it, but a tensor shows only its dtype and shape.
std::string to_string(const Value& value);
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace lamina::schema
