#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_factory_schemas(Registry& registry) {
  LAMINA_SCHEMA(zeros, "size, dtype");
  LAMINA_SCHEMA(ones, "size, dtype");
  LAMINA_SCHEMA(full, "size, fill_value, dtype");
  LAMINA_SCHEMA(zeros_like, "input");
  LAMINA_SCHEMA(ones_like, "input");
  LAMINA_SCHEMA(full_like, "input, fill_value");
  LAMINA_SCHEMA(eye, "n, dtype");
  LAMINA_SCHEMA(eye, "n, m, dtype");
  LAMINA_SCHEMA(arange, "end, dtype");
  LAMINA_SCHEMA(arange, "start, end, step=1, dtype");
  LAMINA_SCHEMA(linspace, "start, end, steps, dtype");
  LAMINA_SCHEMA(tril_indices, "row, col, offset");
  LAMINA_SCHEMA(triu_indices, "row, col, offset");
}

}  // namespace lamina::internal
