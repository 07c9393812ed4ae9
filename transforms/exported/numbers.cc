#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/transforms/exported/numbers.h>
#include <lamina/transforms/exported/operations.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <string>

namespace lamina::internal::exported {
namespace {

double real_of(const Value& x) { return x.as_scalar().as<double>(); }

Value whole_of(double x) {
  if (!(std::abs(x) < 0x1p63)) fail(x, " does not fit an integer.");
  return static_cast<int64_t>(x);
}

int64_t floor_quotient(int64_t a, int64_t b) {
  if (b == -1) return -a;  // Dividing the least integer by -1 would trap.
  const bool was_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return was_rounded_up ? a / b - 1 : a / b;
}

template <class T>
Value compute_on(std::string_view function, T a, T b) {
  if (function == "add") return a + b;
  if (function == "sub") return a - b;
  if (function == "mul") return a * b;
  if (function == "max") return std::max(a, b);
  if (function == "min") return std::min(a, b);
  if (function == "eq") return a == b;
  if (function == "ne") return a != b;
  if (function == "lt") return a < b;
  if (function == "le") return a <= b;
  if (function == "gt") return a > b;
  if (function == "ge") return a >= b;
  if (function == "and_") return a != 0 && b != 0;
  if (function == "or_") return a != 0 || b != 0;
  if (function == "pow") return std::integral<T> && b >= 0 ? whole_of(std::pow(a, b)) : std::pow(a, b);
  if (b == 0) fail("division by zero.");
  if (function == "truediv") return static_cast<double>(a) / static_cast<double>(b);
  T quotient;
  if constexpr (std::integral<T>) {
    quotient = floor_quotient(a, b);
  } else {
    quotient = std::floor(a / b);
  }
  return function == "floordiv" ? quotient : a - quotient * b;
}

}  // namespace

Value compute_number(std::string_view function, const Value& a, const Value& b) {
  if (a.kind() == schema::Kind::kFloat || b.kind() == schema::Kind::kFloat)
    return compute_on(function, real_of(a), real_of(b));
  return compute_on(function, a.as_scalar().as<int64_t>(), b.as_scalar().as<int64_t>());
}

void add_number_operations(OperationTable& table) {
  const auto of_two = [](const std::string& function) {
    return Operation{[=](Arguments& a) {
      const Value first = a.take_next();
      return compute_number(function, first, a.take_next());
    }};
  };
  for (const std::string name :
       {"add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "eq", "ne", "lt", "le", "gt", "ge", "and_", "or_"})
    table["_operator." + name] = of_two(name);
  table["torch.sym_max"] = of_two("max");
  table["torch.sym_min"] = of_two("min");
  table["_operator.neg"] = {[](Arguments& a) { return compute_number("sub", 0, a.take_next()); }};
  table["torch.sym_not"] = {[](Arguments& a) { return !a.take_next().as_bool(); }};
  table["torch.sym_float"] = {[](Arguments& a) { return real_of(a.take_next()); }};
  table["torch._sym_sqrt"] = {[](Arguments& a) { return std::sqrt(real_of(a.take_next())); }};
  table["torch.sym_int"] = table["math.trunc"] = {[](Arguments& a) { return whole_of(real_of(a.take_next())); }};
  table["math.floor"] = {[](Arguments& a) { return whole_of(std::floor(real_of(a.take_next()))); }};
  table["math.ceil"] = {[](Arguments& a) { return whole_of(std::ceil(real_of(a.take_next()))); }};

  add_as(table, "sym_size", [](Arguments& a) { return a.self().size(a.integer("dim")); });
  add_as(table, "sym_numel", [](Arguments& a) { return a.self().numel(); });
  add_as(table, "item _local_scalar_dense", [](Arguments& a) {
    const Tensor x = a.self();
    if (x.dtype() == kBool) return Value(x.item<bool>());
    return is_floating_point(x.dtype()) ? Value(x.item<double>()) : Value(x.item<int64_t>());
  });
  add_as(table, "_assert_scalar", [](Arguments& a) {
    const std::string message = a.take("assert_msg", "").as_string();
    if (real_of(a.take("self")) == 0) fail(io::excerpt(message));
    return Value();
  });
  add_as(table, "_assert_async", [](Arguments& a) {
    check(a.self().to(kBool), a.take("assert_msg", "an assertion failed").as_string());
    return Value();
  });
  // These only tell PyTorch's compiler what it may count on.
  add_as(table, "_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size", [](Arguments& a) {
    a.take_rest();
    return Value();
  });
}

}  // namespace lamina::internal::exported
