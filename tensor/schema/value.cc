#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/schema/value.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <complex>
#include <ostream>

namespace lamina::schema {
namespace {

Kind kind_of(Scalar number) {
  if (number.dtype() == kBool) return Kind::kBool;
  if (number.dtype() == kComplex128) return Kind::kComplex;
  return number.dtype() == kInt64 ? Kind::kInt : Kind::kFloat;
}

std::vector<Type> types_of(const std::vector<Value>& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

/// The shortest text that reads back as `number`, and not as an integer.
std::string float_text(double number) {
  std::array<char, 32> buffer;
  const std::string text(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string listed(const std::vector<Value>& values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const Value& value) { *out += to_string(value); });
}

}  // namespace

Value::Value() = default;
Value::Value(Tensor tensor) : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}
Value::Value(Scalar number) : kind_(kind_of(number)), number_(number) {}
Value::Value(const char* text) : Value(text == nullptr ? Value() : Value(std::string(text))) {}
Value::Value(std::string text) : kind_(Kind::kStr), text_(std::move(text)) {}
Value::Value(DType dtype) : Value(lamina::to_string(dtype)) {}
Value::Value(std::initializer_list<Value> items) : kind_(Kind::kList), items_(items) {}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

// Copying first keeps `value = value.items()[0]` from reading what it has freed.
Value& Value::operator=(const Value& other) { return *this = Value(other); }

Value Value::list(std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::kList;
  value.items_ = std::move(items);
  return value;
}

Value Value::tuple(std::vector<Value> items) {
  Value value = list(std::move(items));
  value.kind_ = Kind::kTuple;
  return value;
}

Value Value::complex(double real, double imaginary) { return std::complex(real, imaginary); }

Type Value::type() const {
  switch (kind_) {
    case Kind::kTensor: return Type::tensor();
    case Kind::kBool: return Type::boolean();
    case Kind::kInt: return Type::integer();
    case Kind::kFloat: return Type::floating();
    case Kind::kComplex: return Type::complex();
    case Kind::kStr: return Type::string();
    case Kind::kList: return Type::list(items_.empty() ? Type::tensor() : Type::join(types_of(items_)));
    case Kind::kTuple: return Type::tuple(types_of(items_));
    default: return Type::none();
  }
}

bool Value::fits(const Type& type) const {
  const std::vector<Type>& inner = type.contained();
  const bool has_items = kind_ == Kind::kList || kind_ == Kind::kTuple;
  switch (type.kind()) {
    case Kind::kFloat: return kind_ == Kind::kInt || kind_ == Kind::kFloat;
    case Kind::kNumber: return kind_ == Kind::kComplex || fits(Type::floating());
    case Kind::kList:
      return has_items && std::ranges::all_of(items_, [&](const Value& item) { return item.fits(inner.front()); });
    case Kind::kTuple: return has_items && std::ranges::equal(items_, inner, &Value::fits);
    case Kind::kOptional:
    case Kind::kUnion: return std::ranges::any_of(inner, [&](const Type& member) { return fits(member); });
    default: return kind_ == type.kind();
  }
}

void Value::expect(std::initializer_list<Kind> kinds, const char* wanted) const {
  if (std::ranges::find(kinds, kind_) != kinds.end()) return;
  const internal::Call call("Value");
  internal::fail("it was read as ", wanted, ", but holds ", to_string(type()), ".");
}

const Tensor& Value::as_tensor() const {
  expect({Kind::kTensor}, "Tensor");
  return tensor_;
}

bool Value::as_bool() const {
  expect({Kind::kBool}, "bool");
  return number_.as<bool>();
}

int64_t Value::as_int() const {
  expect({Kind::kInt}, "int");
  return number_.as<int64_t>();
}

double Value::as_float() const {
  expect({Kind::kInt, Kind::kFloat}, "float");
  return number_.as<double>();
}

std::pair<double, double> Value::as_complex() const {
  expect({Kind::kComplex}, "complex");
  const auto z = number_.as<std::complex<double>>();
  return {z.real(), z.imag()};
}

Scalar Value::as_scalar() const {
  expect({Kind::kBool, Kind::kInt, Kind::kFloat, Kind::kComplex}, "a bool or a number");
  return number_;
}

const std::string& Value::as_string() const {
  expect({Kind::kStr}, "str");
  return text_;
}

const std::vector<Value>& Value::items() const {
  expect({Kind::kList, Kind::kTuple}, "a list or a tuple");
  return items_;
}

std::vector<Tensor> Value::tensors() const {
  if (kind_ == Kind::kTensor) return {tensor_};
  std::vector<Tensor> found;
  for (const Value& item : items_) std::ranges::move(item.tensors(), std::back_inserter(found));
  return found;
}

std::string to_string(const Value& value) {
  switch (value.kind()) {
    case Kind::kTensor: {
      const Tensor& x = value.as_tensor();
      if (!x.defined()) return "<undefined tensor>";
      return absl::StrCat("<", lamina::to_string(x.dtype()), " ", lamina::to_string(x.shape()), ">");
    }
    case Kind::kBool: return value.as_bool() ? "True" : "False";
    case Kind::kInt: return absl::StrCat(value.as_int());
    case Kind::kFloat: return float_text(value.as_float());
    case Kind::kComplex: {
      const auto [real, imaginary] = value.as_complex();
      return absl::StrCat("complex(", float_text(real), ", ", float_text(imaginary), ")");
    }
    case Kind::kStr: return absl::StrCat("\"", value.as_string(), "\"");
    case Kind::kList: return absl::StrCat("[", listed(value.items()), "]");
    case Kind::kTuple: return absl::StrCat("(", listed(value.items()), ")");
    default: return "None";
  }
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << to_string(value); }

}  // namespace lamina::schema
