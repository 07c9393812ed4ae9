#pragma once

#include <lamina/functorch/level.h>
#include <lamina/functorch/randomness.h>

#include <optional>

namespace lamina::internal {

/// The level of `vmap`, for one chunk of its examples.
class VmapLevel final : public Level {
 public:
  /// What the chunks of one call share, so that an example's random numbers do not depend on the chunking.
  struct RandomSource {
    Randomness mode;
    Tensor key{};  ///< Drawn from the outer level on first use.
  };

  /// A tensor one wrapper down, which has no batch dim if it is the same for all examples.
  struct Unwrapped {
    Tensor value;
    std::optional<int> batch_dim;
  };

  VmapLevel(int64_t first_example, int64_t size, RandomSource& random)
      : Level(TransformKind::kVmap, "vmap"), first_example_(first_example), size_(size), random_(random) {}

  Tensor wrap(Tensor value, int batch_dim);
  Unwrapped unwrap(Tensor x) const;

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  Tensor next_random_key() override;

 private:
  int64_t first_example_;
  int64_t size_;
  RandomSource& random_;
  int64_t draws_ = 0;
};

}  // namespace lamina::internal
