#pragma once

#include <lamina/functorch/taylor/series.h>
#include <lamina/tensor/primitives/primitive.h>

namespace lamina::internal {

/// Applies `primitive` to series of `order` terms.
SeriesList expand_primitive(Primitive primitive, const SeriesList& operands, int order);

}  // namespace lamina::internal
