#include <lamina/tensor/nn/linear.h>
#include <lamina/tensor/nn/loss.h>
#include <lamina/tensor/schema/derive.h>

namespace lamina::internal {

void add_nn_schemas(Registry& registry) {
  LAMINA_SCHEMA(linear, "input, weight, bias");
  LAMINA_SCHEMA(cross_entropy, "input, target, **");
}

}  // namespace lamina::internal
