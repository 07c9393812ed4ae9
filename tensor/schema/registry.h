#pragma once

#include <lamina/tensor/schema/schema.h>
#include <lamina/tensor/schema/signature.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

// A row is a function in groups/, which adds some operations to the registry.
// clang-format off
#define LAMINA_SCHEMA_GROUPS(X) \
  X(add_attention_schemas)      \
  X(add_complex_schemas)        \
  X(add_contraction_schemas)    \
  X(add_elementwise_schemas)    \
  X(add_factory_schemas)        \
  X(add_indexing_schemas)       \
  X(add_linalg_schemas)         \
  X(add_lookup_schemas)         \
  X(add_nn_schemas)             \
  X(add_random_schemas)         \
  X(add_reduction_schemas)      \
  X(add_shape_schemas)
// clang-format on

namespace lamina::internal {

/// The overloads of each operation.
class Registry {
 public:
  /// Adds a built-in overload, in place of any that it only extends with optional parameters. This is for the groups,
  /// which run before any other thread sees the registry. `function` must live for good.
  void add(std::string_view name, std::string_view parameters, const SignatureFacts& signature, const void* function);

  /// Adds an operation under a name that is still free.
  void define(const schema::Schema& operation);

  std::vector<std::string> names() const;

  /// They never change or move, so they can be used while other operations are being defined.
  const std::vector<schema::Schema>& overloads(std::string_view name) const;

 private:
  std::map<std::string, std::vector<schema::Schema>, std::less<>> operations_;
};

#define LAMINA_DECLARE(group) void group(Registry& registry);
LAMINA_SCHEMA_GROUPS(LAMINA_DECLARE)
#undef LAMINA_DECLARE

}  // namespace lamina::internal
