#pragma once

#include <lamina/tensor/core/by_name.h>
#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <concepts>
#include <optional>

// Convolutions of one image [channels, ...] or a batch of them. Sizes have an entry for each spatial dim, or one for
// all.
namespace lamina {

/// Padding on both sides, or `kValid` for none, or `kSame` for as much as keeps the size.
class ConvPadding {
 public:
  /// The paddings that have a name.
  using Named = OneOf<kValid, kSame>;

  template <std::integral... Sizes>
    requires(sizeof...(Sizes) > 0)
  ConvPadding(Sizes... sizes) : sizes_(sizes...) {}
  ConvPadding(Shape sizes) : sizes_(std::move(sizes)) {}
  template <std::convertible_to<Named> Tag>
  ConvPadding(Tag tag) : same_(Named(tag) == kSame) {}

  /// Whether this is `kSame`. If not, `sizes` holds the padding.
  bool is_same() const { return same_; }
  const Shape& sizes() const { return sizes_; }

 private:
  Shape sizes_ = 0;
  bool same_ = false;
  LAMINA_FIELDS(sizes_, same_);
};

/// What a convolution reads in its padding.
using ConvPaddingMode = OneOf<kZeros, kReflect, kReplicate, kCircular>;

struct ConvOptions {
  LAMINA_BY_NAME(Shape);
  Shape stride = 1;
  ConvPadding padding = 0;
  Shape dilation = 1;
  int64_t groups = 1;
  ConvPaddingMode padding_mode = kZeros;
  LAMINA_FIELDS(stride, padding, dilation, groups, padding_mode);
};

/// The cross-correlation of `x` with `weight`, which is [out, in / groups, ...], plus a `bias` for each output channel.
Tensor conv1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
              const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
              const ConvOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
              const ConvOptions& options = {});

struct ConvTransposeOptions {
  LAMINA_BY_NAME(Shape);
  Shape stride = 1;
  Shape padding = 0;
  Shape output_padding = 0;  ///< Added to the result's size, which a stride leaves open.
  int64_t groups = 1;
  Shape dilation = 1;
  LAMINA_FIELDS(stride, padding, output_padding, groups, dilation);
};

/// The transpose of a convolution with the same `weight`, which is here [in, out / groups, ...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
                        const ConvTransposeOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = {},
                        const ConvTransposeOptions& options = {});

namespace internal {

template <>
inline constexpr auto kTagged<ConvOptions> = &ConvOptions::padding;

}  // namespace internal
}  // namespace lamina
