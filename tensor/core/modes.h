#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// A row gives a tag and its name in text, which is PyTorch's.
// clang-format off
#define LAMINA_MODES(X)                   \
  X(kNone, "none")                        \
  X(kMean, "mean")                        \
  X(kSum, "sum")                          \
  X(kProd, "prod")                        \
  X(kAmax, "amax")                        \
  X(kAmin, "amin")                        \
  X(kTrunc, "trunc")                      \
  X(kFloor, "floor")                      \
  X(kIJ, "ij")                            \
  X(kXY, "xy")                            \
  X(kError, "error")                      \
  X(kSame, "same")                        \
  X(kDifferent, "different")              \
  X(kReduced, "reduced")                  \
  X(kComplete, "complete")                \
  X(kROnly, "r")                          \
  X(kLower, "L")                          \
  X(kUpper, "U")                          \
  X(kFro, "fro")                          \
  X(kNuc, "nuc")                          \
  X(kBatchMean, "batchmean")              \
  X(kMax, "max")                          \
  X(kConstant, "constant")                \
  X(kReflect, "reflect")                  \
  X(kReplicate, "replicate")              \
  X(kCircular, "circular")                \
  X(kValid, "valid")                      \
  X(kZeros, "zeros")                      \
  X(kBorder, "border")                    \
  X(kReflection, "reflection")            \
  X(kNearest, "nearest")                  \
  X(kNearestExact, "nearest-exact")       \
  X(kLinear, "linear")                    \
  X(kBilinear, "bilinear")                \
  X(kBicubic, "bicubic")                  \
  X(kTrilinear, "trilinear")              \
  X(kArea, "area")                        \
  X(kReLU, "relu")                        \
  X(kGELU, "gelu")                        \
  X(kSiLU, "silu")                        \
  X(kMish, "mish")                        \
  X(kLeakyReLU, "leaky_relu")             \
  X(kTanh, "tanh")                        \
  X(kSigmoid, "sigmoid")                  \
  X(kRnnTanh, "rnn_tanh")                 \
  X(kRnnReLU, "rnn_relu")                 \
  X(kLSTM, "lstm")                        \
  X(kGRU, "gru")                          \
  X(kBackward, "backward")                \
  X(kForward, "forward")                  \
  X(kOrtho, "ortho")                      \
  X(kLowerValue, "lower")                 \
  X(kHigherValue, "higher")               \
  X(kMidpoint, "midpoint")                \
  X(kFanIn, "fan_in")                     \
  X(kFanOut, "fan_out")                   \
  X(kConv1D, "conv1d")                    \
  X(kConv2D, "conv2d")                    \
  X(kConv3D, "conv3d")                    \
  X(kConvTranspose1D, "conv_transpose1d") \
  X(kConvTranspose2D, "conv_transpose2d") \
  X(kConvTranspose3D, "conv_transpose3d")
// clang-format on

namespace lamina {
namespace internal {

#define LAMINA_ENUMERATOR(tag, name) tag,
enum class Mode : uint8_t { LAMINA_MODES(LAMINA_ENUMERATOR) };
#undef LAMINA_ENUMERATOR

#define LAMINA_NAME(tag, name) name,
inline constexpr const char* kModeNames[] = {LAMINA_MODES(LAMINA_NAME)};
#undef LAMINA_NAME

std::string name_of(Mode mode);
Mode parse_mode(std::string_view name, std::initializer_list<Mode> accepted);

/// The member of an options struct that a lone tag sets, as in `mse_loss(a, b, kSum)`.
template <class Options>
inline constexpr auto kTagged = nullptr;

// Alone in a namespace, so that a call with a tag does not also look for its function among the internal ones.
namespace tags {

/// The type of one tag.
template <Mode kMode>
struct Tag {
  template <class Options>
    requires requires(Options options, Tag tag) { options.*kTagged<Options> = tag; }
  operator Options() const {
    Options options;
    options.*kTagged<Options> = *this;
    return options;
  }
  friend std::string to_string(Tag /*tag*/) { return name_of(kMode); }
};

}  // namespace tags

using tags::Tag;

}  // namespace internal

#define LAMINA_TAG(tag, name) inline constexpr internal::Tag<internal::Mode::tag> tag;
LAMINA_MODES(LAMINA_TAG)
#undef LAMINA_TAG
#undef LAMINA_MODES

/// An option that holds one of the tags `kAccepted`. Giving it any other does not compile. An operation can come to
/// accept more, so name its option by the alias, such as `Reduction`.
template <auto... kAccepted>
class OneOf {
  template <internal::Mode kMode>
  static constexpr internal::Mode mode_of(internal::Tag<kMode> /*tag*/) {
    return kMode;
  }

 public:
  template <internal::Mode kMode>
    requires((kMode == mode_of(kAccepted)) || ...)
  constexpr OneOf(internal::Tag<kMode> /*tag*/) : mode_(kMode) {}

  /// The tag with this name. A wrong name is an error that lists the right ones.
  static OneOf parse(std::string_view name) { return OneOf(internal::parse_mode(name, {mode_of(kAccepted)...})); }

  /// PyTorch's name for the tag.
  friend std::string to_string(OneOf option) { return internal::name_of(option.mode_); }
  friend constexpr bool operator==(OneOf a, OneOf b) = default;

 private:
  explicit OneOf(internal::Mode mode) : mode_(mode) {}

  internal::Mode mode_;
};

}  // namespace lamina
