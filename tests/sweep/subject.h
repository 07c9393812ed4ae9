#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "sweep/row.h"

// What the sweeps test: the operation of a row, or a derivative of it, which is again a function of tensors.
namespace lamina::test {

struct Subject {
  Function f;
  std::vector<Input> inputs;
};

/// From the arguments and cotangents to the gradients.
Subject reverse(const Subject& subject);

/// From the arguments and their tangents to the tangents of the results.
Subject forward(const Subject& subject);

/// The inputs of `subject`, then a weight for each of its floating results.
std::vector<Input> with_weights(const Subject& subject);

/// Some of a function's arguments, by position.
using Subset = std::vector<size_t>;

Subset first_positions(size_t count);
Subset floating_positions(const std::vector<Input>& inputs);
Tensors picked(const Tensors& tensors, const Subset& subset);
Tensors replaced(Tensors tensors, const Subset& subset, const Tensors& replacements);

/// `f` as a function of the `subset` of its arguments alone.
Function restricted(const Function& f, const Tensors& arguments, const Subset& subset);

inline bool is_floating(const Tensor& x) { return is_floating_point(x.dtype()); }

/// `tensors`, with the floating ones converted to `dtype`.
Tensors converted(Tensors tensors, DType dtype);

struct NamedRow {
  std::string name;
  const Row* row;

  friend void PrintTo(const NamedRow& named, std::ostream* out) { *out << named.name; }
};

/// Names such as "sum_2" for the third row of `sum`. A name also seeds the row's data.
std::vector<NamedRow> named_rows(bool only_floating);

}  // namespace lamina::test
