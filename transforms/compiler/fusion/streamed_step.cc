#include <absl/strings/str_cat.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/transforms/compiler/fusion/chunked_step.h>
#include <lamina/transforms/compiler/fusion/streamed_step.h>

#include <algorithm>
#include <array>
#include <utility>

namespace lamina::internal {
namespace {

/// Leaves `term` undefined.
void add_to(Tensor& total, Tensor& term) {
  std::array both = {std::exchange(total, {}), std::exchange(term, {})};
  total = both[0].defined() ? std::move(run_kernel(Binary{Binary::kAdd}, both)[0]) : std::move(both[1]);
}

}  // namespace

StreamedStep::StreamedStep(Axis examples, int64_t chunk_size, Subgraph for_chunk, Subgraph for_rest,
                           int64_t bytes_spared)
    : name_(absl::StrCat("Streamed{", chunk_size, " of ", examples.size, " examples at a time, since ",
                         bytes_spared / 1'000'000,
                         " MB of gradients cannot be used as factors, or cost less to make}")),
      examples_(std::move(examples)),
      chunk_size_(chunk_size),
      for_chunk_(std::move(for_chunk)),
      for_rest_(std::move(for_rest)) {}

TensorList StreamedStep::evaluate(std::span<Tensor> operands) const {
  const size_t count = examples_.results.size();
  Tensors results(count);
  Tensors recent(count);  // A long sum goes by stretches, so that it does not drift.
  for (int64_t first = 0, chunk = 1; first < examples_.size; first += chunk_size_, ++chunk) {
    const int64_t size = std::min(chunk_size_, examples_.size - first);
    Tensors inputs(operands.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = slice_of(operands[i], examples_.operands[i], first, size);
    Tensors parts = (size == chunk_size_ ? for_chunk_ : for_rest_)->run(std::move(inputs), Scope::kPart);
    for (size_t i = 0; i < count; ++i) {
      const int dim = examples_.results[i];
      if (dim == Axis::kShared) {
        add_to(recent[i], parts[i]);
        if (chunk % (2 * kMostPlainTerms) == 0 || first + size == examples_.size) add_to(results[i], recent[i]);
        continue;
      }
      if (first == 0) results[i] = backend::uninitialized_along(parts[i], dim, examples_.size);
      backend::copy_into(slice_of(results[i], dim, first, size), parts[i]);
    }
  }
  return to_list(std::move(results));
}

}  // namespace lamina::internal
