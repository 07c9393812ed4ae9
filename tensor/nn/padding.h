#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>

namespace lamina {

struct PadOptions {
  OneOf<kConstant, kReflect, kReplicate, kCircular> mode = kConstant;
  std::optional<double> value{};  ///< For `kConstant`; 0 by default.
  LAMINA_FIELDS(mode, value);

  static constexpr auto kTagged = &PadOptions::mode;
};

/// Adds `amounts[0]` elements before the last dim and `amounts[1]` after it, then likewise for earlier dims. A negative
/// amount cuts.
Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options = {});

}  // namespace lamina
