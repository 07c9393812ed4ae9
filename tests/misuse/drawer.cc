#include "misuse/drawer.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>

namespace lamina::test {
namespace {

using schema::Kind;
using schema::Type;
using schema::Value;

Value with_items(const Value& container, std::vector<Value> items) {
  return container.kind() == Kind::kList ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

/// `value` with `change` applied to each tensor inside it.
Value with_tensors(const Value& value, const std::function<Tensor(const Tensor&)>& change) {
  if (value.kind() == Kind::kTensor) return value.as_tensor().defined() ? change(value.as_tensor()) : value;
  if (value.kind() != Kind::kList && value.kind() != Kind::kTuple) return value;
  std::vector<Value> items = value.items();
  for (Value& item : items) item = with_tensors(item, change);
  return with_items(value, std::move(items));
}

void change_tensors(Arguments& arguments, const std::function<Tensor(const Tensor&)>& change) {
  for (std::optional<Value>& argument : arguments) {
    if (argument) argument = with_tensors(*argument, change);
  }
}

}  // namespace

bool move_to_one_device(Arguments& arguments) {
  const auto is_meta = [](const Tensor& x) { return x.defined() && x.device() == kMeta; };
  const auto has_meta = [&](const std::optional<Value>& value) {
    return value && std::ranges::any_of(value->tensors(), is_meta);
  };
  if (std::ranges::none_of(arguments, has_meta)) return false;
  change_tensors(arguments, [](const Tensor& x) { return x.to(kMeta); });
  return true;
}

Drawer::Drawer(const schema::Schema& overload, const std::string& seed)
    : parameters_(overload.parameters()), sampler_(seed + to_string(overload)) {}

Arguments Drawer::tame_call() {
  Arguments arguments;
  for (const schema::Parameter& parameter : parameters_) {
    arguments.push_back(parameter.required || one_in(4) ? std::optional(draw(parameter.type, false)) : std::nullopt);
  }
  return arguments;
}

Arguments Drawer::wild_call() {
  Arguments arguments;
  for (const schema::Parameter& parameter : parameters_) {
    arguments.push_back(parameter.required || one_in(2) ? std::optional(draw(parameter.type, true)) : std::nullopt);
  }
  return arguments;
}

Arguments Drawer::mutated(Arguments arguments) {
  if (!one_in(4)) {
    const int64_t i = below(arguments.size());
    const Type& type = parameters_[i].type;
    arguments[i] = arguments[i] ? mutated(*arguments[i], type) : draw(type, one_in(2));
    return arguments;
  }
  // Sizes that have to agree get past the checks only if they change together.
  const int64_t dim = below(6) - 3;
  const int64_t size = wild_size();
  const auto resized = [&](const Tensor& x) {
    Shape shape = x.shape();
    if (dim >= -x.dim() && dim < x.dim()) shape[dim] = size;
    return tensor_of(shape, x.dtype(), false);
  };
  change_tensors(arguments, resized);
  return arguments;
}

void Drawer::learn_words(const std::string& message) {
  const size_t choices = message.find("but accepts \"");
  for (size_t open = message.find('"', choices); open != std::string::npos;) {
    const size_t close = message.find('"', open + 1);
    const std::string word = message.substr(open + 1, close - open - 1);
    if (std::ranges::count(words_, word) == 0) words_.push_back(word);
    open = message.find('"', close + 1);
  }
}

Value Drawer::draw(const Type& type, bool wild) {
  const std::vector<Type>& inner = type.contained();
  std::vector<Value> items;
  switch (type.kind()) {
    case Kind::kTensor: {
      Shape shape;
      shape.resize(wild && one_in(30) ? kMaxRank - below(2) : below(6), wild ? 1 : 2);
      for (int dim = 0; wild && dim < std::min<int>(shape.size(), 5); ++dim) {
        shape[dim] = one_in(3) ? wild_size() : 1 + below(3);
      }
      return tensor_of(shape, wild ? any_dtype() : pick({kFloat64, kFloat64, kFloat32, kInt64, kBool}), wild);
    }
    case Kind::kBool: return one_in(2);
    case Kind::kInt: return wild ? wild_integer() : below(3);
    case Kind::kFloat: return wild ? wild_float() : pick({0.5, 1.0, 2.0});
    case Kind::kComplex: return Value::complex(wild ? wild_float() : 1, 0.5);
    case Kind::kNumber: return draw(one_in(8) ? Type::complex() : one_in(2) ? Type::integer() : Type::floating(), wild);
    case Kind::kStr: return one_in(5) ? wild_equation() : words_[below(words_.size())];
    case Kind::kList:
      for (int64_t count = !wild ? 1 + below(3) : one_in(30) ? 40 : below(5); count > 0; --count) {
        items.push_back(draw(inner.front(), wild && one_in(2)));
      }
      return Value::list(std::move(items));
    case Kind::kTuple:
      for (const Type& element : inner) items.push_back(draw(element, wild));
      return Value::tuple(std::move(items));
    case Kind::kOptional:
    case Kind::kUnion: return draw(inner[below(inner.size())], wild);
    default: return {};
  }
}

Value Drawer::mutated(const Value& value, const Type& type) {
  if (one_in(4)) return draw(type, !one_in(4));
  if (type.kind() == Kind::kUnion || type.kind() == Kind::kOptional) {
    return mutated(value, *std::ranges::find_if(type.contained(), [&](const Type& one) { return value.fits(one); }));
  }
  if (value.kind() == Kind::kTensor && value.as_tensor().defined()) return mutated(value.as_tensor());
  if (value.kind() == Kind::kInt && value.as_int() > INT64_MIN && one_in(2)) {
    return pick({value.as_int() - 1, -value.as_int()});
  }
  if ((value.kind() != Kind::kList && value.kind() != Kind::kTuple) || value.items().empty()) return draw(type, true);

  std::vector<Value> items = value.items();
  const int64_t i = below(items.size());
  if (type.kind() == Kind::kTuple || one_in(2)) {
    items[i] = mutated(items[i], type.contained()[type.kind() == Kind::kTuple ? i : 0]);
  } else if (one_in(2)) {
    items.erase(items.begin() + i);
  } else {
    items.push_back(Value(items[i]));
  }
  return with_items(value, std::move(items));
}

Tensor Drawer::mutated(const Tensor& x) {
  if (one_in(40)) return {};
  Shape shape = x.shape();
  switch (below(7)) {
    case 0: return tensor_of(shape, any_dtype(), false);
    case 1: return tensor_of(shape, x.dtype(), true);
    case 2: return x.device() == kMeta || x.numel() == 0 || x.dim() > 6 ? x : sampler_.scatter(x);
    case 3: return x.dim() == 0 || x.size(0) == 0 ? x : expand(narrow(x, 0, 0, 1), shape);
    case 4: shape.insert(shape.begin() + below(shape.size() + 1), wild_size()); break;
    case 5:
      if (x.dim() > 0) shape.erase(shape.begin() + below(shape.size()));
      break;
    default:
      if (x.dim() > 0) shape[below(shape.size())] = wild_size();
  }
  return tensor_of(shape, x.dtype(), false);
}

/// A shape that is too large for a quick test goes to the meta device, and one past the limits gives an undefined
/// tensor.
Tensor Drawer::tensor_of(const Shape& shape, DType dtype, bool wild) {
  const absl::StatusOr<Tensor> view = try_call([&] { return expand(zeros({}, dtype), shape); });
  if (!view.ok()) return {};
  if (view->numel() > 2000) return view->to(kMeta);
  if (!wild) return sampler_.uniform(shape, dtype, 0, is_floating_point(dtype) ? 1 : 2);
  std::vector<double> floats(view->numel());
  std::vector<int64_t> integers(view->numel());
  for (double& value : floats) value = one_in(3) ? wild_float() : 1;
  for (int64_t& value : integers) value = one_in(3) ? wild_integer() : 0;
  return (is_floating_point(dtype) ? tensor(floats, shape) : tensor(integers, shape)).to(dtype);
}

int64_t Drawer::wild_integer() {
  if (one_in(2)) return below(12) - 5;
  return pick<int64_t>({33, -100, 256, INT32_MAX, INT32_MIN, INT32_MAX / 2, int64_t{1} << 32, int64_t{1} << 56,
                        int64_t{1} << 62, -(int64_t{1} << 62), INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1});
}

double Drawer::wild_float() {
  return pick<double>({0, -0.0, -1, 0.3, 1.5, 3, -2.5, 1e-30, 1e10, 0x1p63, -0x1p63, FLT_MAX, DBL_MAX, -DBL_MAX,
                       DBL_TRUE_MIN, INFINITY, -INFINITY, NAN});
}

int64_t Drawer::wild_size() {
  return pick<int64_t>({0, 0, 0, 1, 1, 2, 3, 3, 4, 7, 17, int64_t{1} << 27, int64_t{1} << 32, int64_t{1} << 50});
}

DType Drawer::any_dtype() { return pick({kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64, kFloat16, kBFloat16}); }

std::string Drawer::wild_equation() {
  std::string text;
  for (int64_t count = below(9); count > 0; --count) {
    text += pick({"i", "i", "j", "j", "k", "Z", "...", "...", ",", "->", ".", " ", "\xff"});
  }
  return text;
}

}  // namespace lamina::test
