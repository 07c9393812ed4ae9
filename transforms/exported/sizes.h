#pragma once

#include <lamina/transforms/exported/model.h>

#include <vector>

namespace lamina::internal::exported {

/// Refuses inputs that the model was not exported for.
void check_inputs(const Model& model, const std::vector<Tensor>& inputs);

}  // namespace lamina::internal::exported
