#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

/// What fills the padding.
using PadMode = OneOf<kConstant, kReflect, kReplicate, kCircular>;

struct PadOptions {
  PadMode mode = kConstant;
  std::optional<double> value{};  ///< For `kConstant`; 0 by default.
  LAMINA_FIELDS(mode, value);
};

/// Adds `amounts[0]` elements before the last dim and `amounts[1]` after it, then likewise for earlier dims. A negative
/// amount cuts.
Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<PadOptions> = &PadOptions::mode;

}  // namespace internal
}  // namespace lamina
