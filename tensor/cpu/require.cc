#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/copy.h>
#include <lamina/tensor/cpu/kernels.h>

namespace lamina::internal::cpu {

TensorList kernel(const Require& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const Tensor& condition = operands[0];
  int64_t position = first_zero(condition);
  if (position == condition.numel()) return {};

  Shape index = condition.shape();
  for (int dim = condition.dim() - 1; dim >= 0; --dim)
    index[dim] = std::exchange(position, position / index[dim]) % index[dim];

  std::vector<std::string> places;
  for (size_t i = p.levels.size(); i-- > 0;) {
    // The numbers run along their first dim.
    const DenseTensor& numbers = dense(operands[i + 1]);
    const int64_t example = index[index.size() - numbers.shape().size()];
    places.push_back(
        absl::StrCat("example ", numbers.data<int64_t>()[example * numbers.strides()[0]], " at level ", p.levels[i]));
  }
  if (p.rank > 0) places.push_back("element " + to_string(Shape(index.end() - p.rank, index.end())));
  fail(p.message, places.empty() ? "" : absl::StrCat(" (", absl::StrJoin(places, ", "), ")"));
}

}  // namespace lamina::internal::cpu
