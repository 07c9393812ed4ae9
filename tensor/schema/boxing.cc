#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/schema/boxing.h>

#include <algorithm>

namespace lamina::internal {

using schema::Kind;
using schema::Type;
using schema::Value;

namespace {

/// Start, stop and step.
using SliceBounds = std::array<std::optional<int64_t>, 3>;

/// One integer, or a list of them.
template <class T>
std::vector<T> unbox_integers(const Argument& argument) {
  if (argument.value->kind() == Kind::kInt) return {Boxing<T>::unbox(argument)};
  return Boxing<std::vector<T>>::unbox(argument);
}

IndexEntry unbox_index_entry(const Argument& entry) {
  switch (entry.value->kind()) {
    case Kind::kTensor: return Boxing<Tensor>::unbox(entry);
    case Kind::kInt: return entry.value->as_int();
    case Kind::kNone: return kNewAxis;
    case Kind::kStr: unbox_choice(entry, {"..."}); return kEllipsis;
    case Kind::kTuple: {
      const auto [start, stop, step] = Boxing<SliceBounds>::unbox(entry);
      return Slice(start, stop, step.value_or(1));
    }
    // NumPy would read a list as positions, so it must not pass for a slice.
    default: entry.refuse("a tensor for several positions, or a tuple for a slice");
  }
}

}  // namespace

int64_t unbox_integer(const Argument& argument, int64_t lowest, uint64_t highest) {
  const int64_t number = argument.value->as_int();
  if (!fits(number, lowest, highest)) argument.refuse(absl::StrCat("an int from ", lowest, " to ", highest));
  return number;
}

size_t unbox_choice(const Argument& argument, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, argument.value->as_string());
  if (found == choices.end()) argument.refuse(absl::StrCat("\"", absl::StrJoin(choices, "\" or \""), "\""));
  return found - choices.begin();
}

Type Boxing<Tensor>::type() { return Type::tensor(); }
Value Boxing<Tensor>::box(const Tensor& value) { return value; }
Tensor Boxing<Tensor>::unbox(const Argument& argument) {
  if (!argument.value->as_tensor().defined()) argument.refuse("a tensor that has a value");
  return argument.value->as_tensor();
}

Type Boxing<bool>::type() { return Type::boolean(); }
Value Boxing<bool>::box(const bool& value) { return value; }
bool Boxing<bool>::unbox(const Argument& argument) { return argument.value->as_bool(); }

Type Boxing<float>::type() { return Type::floating(); }
Value Boxing<float>::box(const float& value) { return value; }
float Boxing<float>::unbox(const Argument& argument) { return static_cast<float>(argument.value->as_float()); }

Type Boxing<double>::type() { return Type::floating(); }
Value Boxing<double>::box(const double& value) { return value; }
double Boxing<double>::unbox(const Argument& argument) { return argument.value->as_float(); }

Type Boxing<std::string>::type() { return Type::string(); }
Value Boxing<std::string>::box(const std::string& value) { return value; }
std::string Boxing<std::string>::unbox(const Argument& argument) { return argument.value->as_string(); }

Type Boxing<std::string_view>::type() { return Type::string(); }
Value Boxing<std::string_view>::box(const std::string_view& value) { return std::string(value); }
std::string_view Boxing<std::string_view>::unbox(const Argument& argument) { return argument.value->as_string(); }

Type Boxing<Scalar>::type() { return Type::union_of({Type::boolean(), Type::number()}); }
Value Boxing<Scalar>::box(const Scalar& value) { return value; }
Scalar Boxing<Scalar>::unbox(const Argument& argument) { return argument.value->as_scalar(); }

Type Boxing<Operand>::type() { return Type::union_of({Type::tensor(), Boxing<Scalar>::type()}); }
Value Boxing<Operand>::box(const Operand& value) { return value.scalar() ? Value(*value.scalar()) : value.tensor(); }
Operand Boxing<Operand>::unbox(const Argument& argument) {
  if (argument.value->kind() == Kind::kTensor) return Boxing<Tensor>::unbox(argument);
  return argument.value->as_scalar();
}

Type Boxing<DType>::type() { return Type::string(); }
Value Boxing<DType>::box(const DType& value) { return value; }
DType Boxing<DType>::unbox(const Argument& argument) {
  std::vector<std::string> names;
  for (const DType dtype : kAllDTypes) names.push_back(to_string(dtype));
  return kAllDTypes[unbox_choice(argument, names)];
}

Type Boxing<Shape>::type() { return Type::union_of({Type::integer(), Type::list(Type::integer())}); }
Value Boxing<Shape>::box(const Shape& value) { return Boxing<std::vector<int64_t>>::box(value); }
Shape Boxing<Shape>::unbox(const Argument& argument) { return unbox_integers<int64_t>(argument); }

Type Boxing<Dims>::type() { return Type::optional(Boxing<Shape>::type()); }
Value Boxing<Dims>::box(const Dims& value) {
  return value.is_all() ? Value() : Boxing<Shape>::box(Shape(value.begin(), value.end()));
}
Dims Boxing<Dims>::unbox(const Argument& argument) {
  if (argument.value->is_none()) return kAllDims;
  return unbox_integers<int>(argument);
}

Type Boxing<Index>::type() {
  return Type::list(
      Type::union_of({Type::tensor(), Type::integer(), Type::string(), Type::none(), Boxing<SliceBounds>::type()}));
}
Index Boxing<Index>::unbox(const Argument& argument) {
  std::vector<IndexEntry> entries;
  entries.reserve(argument.value->items().size());
  for (size_t i = 0; i < argument.value->items().size(); ++i) entries.push_back(unbox_index_entry(argument.item(i)));
  return entries;
}

}  // namespace lamina::internal
