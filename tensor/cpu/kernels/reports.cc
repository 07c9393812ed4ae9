// The primitives that only report: an error, or a line of text.

#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/constants.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <numeric>
#include <ostream>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::backend {
namespace {

/// Such as "example 3 at level 1", for each level from the outermost. `index` starts with the dims of the batches.
std::vector<std::string> name_examples(const ExampleNames& names, std::span<const Tensor> operands,
                                       const Shape& index) {
  std::vector<std::string> places;
  for (size_t i = names.levels.size(); i-- > 0;) {
    const DenseTensor& numbers = dense(operands[i + 1]);
    int64_t offset = 0;
    for (int dim = 0; dim < rank_of(numbers.shape()); ++dim) {
      if (numbers.shape()[dim] > 1) offset += index[dim] * numbers.strides()[dim];
    }
    places.push_back(absl::StrCat("example ", numbers.data<int64_t>()[offset], " at level ", names.levels[i]));
  }
  return places;
}

std::string in_brackets(const std::vector<std::string>& places) {
  return places.empty() ? "" : absl::StrCat(" (", absl::StrJoin(places, ", "), ")");
}

}  // namespace

TensorList kernel(const Require& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const Tensor& condition = operands[0];
  const int64_t position = first_zero(condition);
  if (position == condition.numel()) return {};
  const Shape index = index_at(position, condition.shape());
  std::vector<std::string> places = name_examples(p.names, operands, index);
  if (p.names.rank > 0) places.push_back("element " + to_string(Shape(index.end() - p.names.rank, index.end())));
  fail(p.message, in_brackets(places));
}

TensorList kernel(const RequireIndices& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const Tensor indices = backend::contiguous(stored_part(operands[0]), kInt64);
  const std::span<const int64_t> all(dense(indices).data<int64_t>(), indices.numel());
  const auto wrong = std::ranges::find_if(
      all, [&](int64_t index) { return !p.rules.skips(index) && p.rules.is_out_of_range(index, p.size); });
  if (wrong == all.end()) return {};
  const std::string place =
      in_brackets(name_examples(p.names, operands, index_at(wrong - all.begin(), indices.shape())));
  if (p.are_classes)
    fail(Cause::kOutOfRange, "target ", *wrong, " is out of range for ", p.size, " classes", place, ".");
  fail(Cause::kOutOfRange, "index ", *wrong, " is out of range for a dim of size ", p.size, place, ".");
}

TensorList kernel(const Print& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  const DenseTensor& all = dense(operands[0]);
  const int batch_rank = rank_of(all.shape()) - p.names.rank;
  const Shape batch(all.shape().begin(), all.shape().begin() + batch_rank);
  std::set<std::string> printed;
  for (int64_t position = 0; position < numel_of(batch); ++position) {
    const Shape index = index_at(position, batch);
    const std::string place = in_brackets(name_examples(p.names, operands, index));
    if (!printed.insert(place).second) continue;
    const int64_t offset = std::inner_product(index.begin(), index.end(), all.strides().begin(), int64_t{0});
    const Tensor one = all.view(Shape(all.shape().begin() + batch_rank, all.shape().end()),
                                Strides(all.strides().begin() + batch_rank, all.strides().end()), offset);
    *p.out << absl::StrCat(p.label, place, ": ", to_string(one), "\n");
  }
  return {};
}

TensorList kernel(const MoveExamples& /*p*/, std::span<Tensor> /*operands*/, ResultTypes&& /*results*/) {
  fail(Cause::kFailedPrecondition, "a branch was used outside the vmap whose examples took it.");
}

}  // namespace lamina::internal::backend
