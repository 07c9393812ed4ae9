#pragma once

#include <lamina/lamina.h>

#include <optional>
#include <string>
#include <vector>

#include "support/sampler.h"

namespace lamina::test {

/// A value for each parameter of an overload, or nothing where it is left out.
using Arguments = std::vector<std::optional<schema::Value>>;

/// If one tensor is on the meta device, moves all there, and says so. Any other might be broadcast to its huge shape,
/// and the work on that would be real.
bool move_to_one_device(Arguments& arguments);

/// Draws arguments that have the types of an overload's parameters, so that they reach the operation itself.
class Drawer {
 public:
  Drawer(const schema::Schema& overload, const std::string& seed);

  /// Small numbers, and tensors whose sizes are all 2. Some such call suits most operations.
  Arguments tame_call();
  /// Anything at all.
  Arguments wild_call();
  /// `arguments` with one thing changed, in one of them or in all alike.
  Arguments mutated(Arguments arguments);

  /// Takes the words that an error quotes as strings to try, since a schema does not list an option's choices.
  void learn_words(const std::string& message);

  int64_t below(size_t count) { return sampler_.below(static_cast<int64_t>(count)); }
  bool one_in(int count) { return below(count) == 0; }

 private:
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  schema::Value draw(const schema::Type& type, bool wild);
  schema::Value mutated(const schema::Value& value, const schema::Type& type);
  Tensor mutated(const Tensor& x);
  Tensor tensor_of(const Shape& shape, DType dtype, bool wild);
  int64_t wild_integer();
  double wild_float();
  int64_t wild_size();
  DType any_dtype();
  std::string wild_equation();

  std::vector<schema::Parameter> parameters_;
  Sampler sampler_;
  std::vector<std::string> words_ = {"..."};
};

}  // namespace lamina::test
