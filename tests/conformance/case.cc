#include "conformance/case.h"

#include <lamina/tensor/ops/literal.h>

#include <complex>
#include <limits>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace lamina::conformance {
namespace {

using Json = nlohmann::json;
using schema::Value;

void require(bool condition, const std::string& problem) {
  if (!condition) throw std::invalid_argument(problem);
}

template <class Parse>
auto parse_each(const Json& json, Parse parse) {
  if (!json.is_array()) throw std::invalid_argument("expected a list, and got " + json.dump());
  std::vector<decltype(parse(json))> items;
  for (const Json& item : json) items.push_back(parse(item));
  return items;
}

/// The numbers that JSON can write only as text.
std::optional<double> special_number(const Json& json) {
  if (!json.is_string()) return std::nullopt;
  if (json == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (json == "inf") return std::numeric_limits<double>::infinity();
  if (json == "-inf") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

template <class T>
T parse_number(const Json& json) {
  if constexpr (std::floating_point<T>) {
    const std::optional<double> special = special_number(json);
    return static_cast<T>(special ? *special : json.get<double>());
  } else {
    if (json.is_boolean()) return static_cast<T>(json.get<bool>());
    const auto number = json.get<int64_t>();
    if (!json.is_number_integer() || static_cast<int64_t>(static_cast<T>(number)) != number) {
      throw std::invalid_argument(json.dump() + " does not fit its dtype");
    }
    return static_cast<T>(number);
  }
}

DType parse_dtype(const Json& json) {
  for (const DType dtype : {kBool, kUInt8, kInt32, kInt64, kFloat32, kFloat64, kComplex64, kComplex128}) {
    if (json == to_string(dtype)) return dtype;
  }
  throw std::invalid_argument("no dtype is named " + json.dump());
}

std::complex<double> parse_complex(const Json& json) {
  return {parse_number<double>(json.at(0)), parse_number<double>(json.at(1))};
}

Tensor parse_tensor(const Json& json) {
  if (const DType dtype = parse_dtype(json.at("dtype")); is_complex(dtype))
    return tensor(parse_each(json.at("data"), parse_complex), parse_each(json.at("shape"), parse_number<int64_t>))
        .to(dtype);
  return internal::with_type(parse_dtype(json.at("dtype")), [&]<class T>() {
    return tensor(parse_each(json.at("data"), parse_number<T>), parse_each(json.at("shape"), parse_number<int64_t>));
  });
}

std::optional<Tensor> parse_maybe_tensor(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return parse_tensor(json);
}

Value parse_value(const Json& json) {
  if (json.is_null()) return std::nullopt;
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number() || special_number(json)) return parse_number<double>(json);
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) return Value::list(parse_each(json, parse_value));
  if (json.contains("slice")) return Value::tuple(parse_each(json.at("slice"), parse_value));
  if (!json.contains("scalar")) return parse_tensor(json);
  if (is_complex(parse_dtype(json.at("dtype")))) return parse_complex(json.at("scalar"));
  return internal::with_type(parse_dtype(json.at("dtype")),
                             [&]<class T>() { return Value(parse_number<T>(json.at("scalar"))); });
}

bool parse_post(const Json& json) {
  require(json.is_null() || json == "abs", "post must hold \"abs\" or null");
  return !json.is_null();
}

MaybeTensors parse_tensors(const Json& json, const std::string& key, size_t count) {
  MaybeTensors tensors = parse_each(json.at(key), parse_maybe_tensor);
  require(tensors.size() == count, key + " must have " + std::to_string(count) + " entries");
  return tensors;
}

void parse_expectations(const Json& json, Case& parsed) {
  parsed.results = parse_each(json.at("out"), parse_tensor);
  parsed.tolerance = {.rtol = json.at("rtol").get<double>(), .atol = json.at("atol").get<double>()};
  const size_t inputs = floating(tensors_of(parsed.operands)).size();
  const size_t results = parsed.results.size();
  if (json.contains("post")) parsed.take_abs = parse_each(json.at("post"), parse_post);
  if (json.contains("cotangents") || json.contains("vjp")) {
    parsed.vjp = {parse_tensors(json, "cotangents", results), parse_tensors(json, "vjp", inputs)};
  }
  if (json.contains("tangents") || json.contains("jvp")) {
    parsed.jvp = {parse_tensors(json, "tangents", inputs), parse_tensors(json, "jvp", results)};
  }
}

}  // namespace

std::vector<Tensor> tensors_of(const std::vector<Value>& operands) { return Value::list(operands).tensors(); }

std::vector<Tensor> floating(std::vector<Tensor> tensors) {
  std::erase_if(tensors, [](const Tensor& x) { return !internal::is_inexact(x.dtype()); });
  return tensors;
}

Case parse_case(const std::string& line) {
  const Json json = Json::parse(line);
  Case parsed;
  parsed.id = json.at("id").get<std::string>();
  parsed.operation = json.at("op").get<std::string>();
  parsed.operands = parse_each(json.at("args"), parse_value);
  require(json.at("kwargs").is_object(), "kwargs must be an object");
  for (const auto& option : json.at("kwargs").items()) {
    parsed.options.push_back({option.key(), parse_value(option.value())});
  }
  parsed.must_be_refused = json.value("error", false);
  if (!parsed.must_be_refused) parse_expectations(json, parsed);
  return parsed;
}

}  // namespace lamina::conformance
