#pragma once

#include <lamina/functorch/levels/examples.h>
#include <lamina/functorch/randomness.h>
#include <lamina/tensor/core/interpreter.h>

#include <optional>

namespace lamina::internal {

/// The level of `vmap`, for one chunk of its examples.
class VmapLevel : public Interpreter {
 public:
  /// What the chunks of one call share, so that an example's random numbers do not depend on the chunking.
  struct RandomSource {
    /// Without a mode, the examples get the very keys that the function would get outside the level.
    std::optional<Randomness> mode;
    Tensors keys{};  ///< Drawn from the outer level on first use. With a mode, all come from one.
  };

  /// A tensor one wrapper down, which has no batch dim if it is the same for all examples.
  struct Unwrapped {
    Tensor value;
    std::optional<int> batch_dim;
  };

  /// The level of a user's `vmap`.
  VmapLevel(int64_t first_example, int64_t size, RandomSource& random);
  /// A hidden level over examples that other levels have numbered. It leaves random numbers to them.
  VmapLevel(const char* name, Examples examples, Role role = Role::kHidden)
      : Interpreter(name, role, TransformKind::kVmap), examples_(std::move(examples)) {}

  const Examples& examples() const { return examples_; }

  Tensor wrap(Tensor value, int batch_dim);
  Unwrapped unwrap(Tensor x) const;
  /// The value of `x` with the examples along dim 0, whether it differs among them or not.
  Tensor stacked(Tensor x) const;
  /// An operand that holds nothing, and brings a primitive to this level.
  Tensor token();

  TensorList process(Primitive primitive, std::span<Tensor> operands) override;
  Tensor next_random_key() override;
  int64_t batch_size() const override { return examples_.size; }

 private:
  friend class RandomBranch;

  /// Whether its draws are made by outer levels as they come. Later chunks repeat them.
  bool draws_outside() const { return !random_->mode && examples_.numberings[0].first == 0; }

  Examples examples_;
  RandomSource* random_ = nullptr;
  uint64_t draws_ = 0;
  size_t keys_used_ = 0;
};

/// Gives the random operations in its scope their own stream, which counts as one draw however many they make. So what
/// an example draws does not depend on which branches the others in its chunk take.
class RandomBranch {
 public:
  RandomBranch();
  RandomBranch(const RandomBranch&) = delete;
  RandomBranch& operator=(const RandomBranch&) = delete;
  ~RandomBranch();

  /// Starts the stream of one alternative.
  void take(uint64_t alternative) const;

 private:
  VmapLevel* level_ = nullptr;
  uint64_t draw_ = 0;
};

}  // namespace lamina::internal
