#pragma once

#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/io/stored_tensor.h>
#include <lamina/transforms/exported/model.h>

#include <nlohmann/json.hpp>
#include <vector>

// Parts of PyTorch's schema, which torch/_export/serde/schema.py defines. A part that is missing or of another type
// throws one of the JSON library's exceptions.
namespace lamina::internal::exported {

using Json = nlohmann::json;

const Json::array_t& array_at(const Json& parent, const char* key);

/// The name and the value of the one member of a union.
std::pair<const std::string&, const Json&> member_of(const Json& one_of);

int64_t integer_from(const Json& number);

const io::StoredType& stored_type_from(const Json& scalar_type);

/// A `TensorMeta`.
struct TensorFacts {
  explicit TensorFacts(const Json& meta);

  bool is_dynamic() const;

  const io::StoredType* type;
  std::vector<Size> sizes;
  // In the example that it was exported with.
  Shape shape;
  Strides strides;
  int64_t offset;
};

}  // namespace lamina::internal::exported
