#pragma once

#include <lamina/lamina.h>

#include <functional>
#include <initializer_list>
#include <set>
#include <string>
#include <vector>

// The table of operations that sweep_test.cc runs under every composition of transforms. To add one, add a line to the
// `Rows` of any file in this folder:
//
//     {"matmul", OP(matmul(x[0], x[1])), {real({2, 3}), real({3, 4})}},
#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {

using Function = TreeFunction;

/// How to draw an argument: uniformly from [`low`, `high`), then through `transform` if there is one.
struct Input {
  Shape shape;
  DType dtype;
  double low;
  double high;
  Tensor (*transform)(const Tensor&) = nullptr;
};

/// Floating arguments, which are differentiated. They are float64, and float32 in the test of that.
Input real(const Shape& shape);
Input positive(const Shape& shape);
Input between(double low, double high, const Shape& shape);

/// `transform` of a `real` tensor, such as a positive definite matrix. Finite differences step off such a set, so an
/// operation that needs exact symmetry has to restore it inside `OP`.
Input made_by(Tensor (*transform)(const Tensor&), const Shape& shape);

/// Integers from `low` to `high` - 1, int64 indices from 0 to `count` - 1, bools, and a random key.
Input integers(int low, int high, const Shape& shape, DType dtype = kInt64);
Input index_below(int count, const Shape& shape);
Input boolean(const Shape& shape);
Input key();

/// An argument as `input` describes it.
Tensor draw(Sampler& sampler, const Input& input);

/// `kByDefinition` is for a derivative that is not the limit of differences, as with `detach` or rounding to float32.
/// Forward and reverse mode are then compared only with each other, and the value needs a test of its own.
enum class Derivative : uint8_t { kOfTheValues, kByDefinition };
using enum Derivative;

struct Row {
  std::string name;  ///< As PyTorch spells it. Rows may share one.
  Function function;
  std::vector<Input> inputs;
  Derivative derivative = kOfTheValues;
};

/// Adds rows to the table when it is constructed, at namespace scope.
struct Rows {
  Rows(std::initializer_list<Row> rows);
};

const std::vector<Row>& all_rows();
std::set<std::string> row_names();

}  // namespace lamina::test

/// A row's function, from an expression in `x[0]`, `x[1]`, ... whose value is a tensor or any tree of them.
#define OP(...) +[](const ::lamina::test::Tensors& x) { return ::lamina::tree_leaves(__VA_ARGS__); }
