#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/exported/json_parts.h>

#include <algorithm>
#include <map>

namespace lamina::internal::exported {
namespace {

/// A size that depends on values has no example, and is taken for 2.
Size size_from(const Json& size) {
  const auto [kind, value] = member_of(size);
  if (kind == "as_int") return {integer_from(value)};
  const Json& hint = value.at("hint");
  return {hint.is_null() ? 2 : integer_from(hint.at("as_int")), value.at("expr_str").get<std::string>()};
}

}  // namespace

const Json::array_t& array_at(const Json& parent, const char* key) {
  return parent.at(key).get_ref<const Json::array_t&>();
}

std::pair<const std::string&, const Json&> member_of(const Json& one_of) {
  const auto& members = one_of.get_ref<const Json::object_t&>();
  if (members.size() != 1) io::fail_corrupt("a union has ", members.size(), " members.");
  return {members.begin()->first, members.begin()->second};
}

int64_t integer_from(const Json& number) {
  if (!number.is_number_integer()) io::fail_corrupt("expected an integer, but found ", number.type_name(), ".");
  return number.is_number_unsigned() ? saturated<int64_t>(number.get<uint64_t>()) : number.get<int64_t>();
}

const io::StoredType& stored_type_from(const Json& scalar_type) {
  const std::map<int64_t, const char*> names = {{1, "U8"},    {2, "I8"},    {3, "I16"},  {4, "I32"},
                                                {5, "I64"},   {6, "F16"},   {7, "F32"},  {8, "F64"},
                                                {12, "BOOL"}, {13, "BF16"}, {28, "U16"}, {34, "U32"}};
  const auto found = names.find(integer_from(scalar_type));
  const io::StoredType* type =
      found != names.end() ? io::find_stored_type(&io::StoredType::safetensors_name, found->second) : nullptr;
  if (type == nullptr)
    fail("it has a dtype that exported models cannot use, such as a complex one: number ", integer_from(scalar_type),
         " of PyTorch's.");
  return *type;
}

TensorFacts::TensorFacts(const Json& meta)
    : type(&stored_type_from(meta.at("dtype"))), offset(size_from(meta.at("storage_offset")).in_example) {
  constexpr int64_t kStrided = 7;
  if (integer_from(meta.at("layout")) != kStrided) fail("it has a sparse tensor, which lamina lacks.");
  for (const Json& size : array_at(meta, "sizes")) shape.push_back(sizes.emplace_back(size_from(size)).in_example);
  for (const Json& stride : array_at(meta, "strides")) strides.push_back(size_from(stride).in_example);
  check_shape(shape);
  if (strides.size() != shape.size())
    io::fail_corrupt("a tensor has ", shape.size(), " sizes, but ", strides.size(), " strides.");
}

bool TensorFacts::is_dynamic() const {
  return std::ranges::any_of(sizes, [](const Size& size) { return !size.formula.empty(); });
}

}  // namespace lamina::internal::exported
