#include "sweep/row.h"

namespace lamina::test {
namespace {

std::vector<Row>& table() {
  static std::vector<Row> rows;
  return rows;
}

}  // namespace

Input real(const Shape& shape) { return between(-2, 2, shape); }
Input positive(const Shape& shape) { return between(0.3, 2, shape); }
Input between(double low, double high, const Shape& shape) { return {shape, kFloat64, low, high}; }
Input made_by(Tensor (*transform)(const Tensor&), const Shape& shape) { return {shape, kFloat64, -2, 2, transform}; }

Input integers(int low, int high, const Shape& shape, DType dtype) {
  return {shape, dtype, static_cast<double>(low), static_cast<double>(high)};
}
Input index_below(int count, const Shape& shape) { return integers(0, count, shape); }
Input boolean(const Shape& shape) { return integers(0, 2, shape, kBool); }
Input key() { return index_below(1 << 30, {}); }

Tensor draw(Sampler& sampler, const Input& input) {
  const Tensor x = sampler.uniform(input.shape, input.dtype, input.low, input.high);
  return input.transform != nullptr ? input.transform(x) : x;
}

Rows::Rows(std::initializer_list<Row> rows) { table().insert(table().end(), rows); }

const std::vector<Row>& all_rows() { return table(); }

std::set<std::string> row_names() {
  std::set<std::string> names;
  for (const Row& row : table()) names.insert(row.name);
  return names;
}

}  // namespace lamina::test
