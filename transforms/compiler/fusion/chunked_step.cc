#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/transforms/compiler/fusion/chunked_step.h>

#include <lamina/tensor/core/dense.h>
#include <atomic>
#include <mutex>

namespace lamina::internal {

Tensor slice_of(const Tensor& x, int dim, int64_t start, int64_t length) {
  if (dim == Axis::kShared) return x;
  return dense(x).view(with_size(x.shape(), dim, length), dense(x).strides(), start * dense(x).strides()[dim]);
}

ChunkedStep::ChunkedStep(Graph body, Axis examples, int64_t chunk_size, std::vector<Dims> layouts)
    : name_("InChunks{" + std::to_string(chunk_size) + " of " + std::to_string(examples.size) + "}"),
      body_(std::move(body)),
      examples_(std::move(examples)),
      chunk_size_(chunk_size),
      layouts_(std::move(layouts)) {}

TensorList ChunkedStep::evaluate(std::span<Tensor> operands) const {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!layouts_[i].empty() && dense(operands[i]).strides()[layouts_[i][0]] != 1)
      operands[i] = backend::repacked(operands[i], layouts_[i]);
  }
  TensorList results;
  std::mutex mutex;
  // A chunk's results do not depend on its thread, so each takes the next as it comes free.
  std::atomic<int64_t> next = 0;
  backend::parallel_for(
      backend::ceil_div(examples_.size, chunk_size_), backend::kGrain, [&](int64_t /*begin*/, int64_t /*end*/) {
        const PrivateBlocks warm_memory;
        Tensors inputs(operands.size());
        for (int64_t first = next.fetch_add(chunk_size_); first < examples_.size; first = next.fetch_add(chunk_size_)) {
          // The last chunk reaches back into the one before, so that one body serves for all.
          const int64_t repeated = std::max<int64_t>(first + chunk_size_ - examples_.size, 0);
          for (size_t i = 0; i < inputs.size(); ++i)
            inputs[i] = slice_of(operands[i], examples_.operands[i], first - repeated, chunk_size_);
          const Tensors parts = body_.compute(inputs);
          {
            const std::lock_guard lock(mutex);
            for (size_t i = results.size(); i < parts.size(); ++i)
              results.push_back(backend::uninitialized_along(parts[i], examples_.results[i], examples_.size));
          }
          for (size_t i = 0; i < parts.size(); ++i) {
            const int dim = examples_.results[i];
            backend::copy_into(slice_of(results[i], dim, first, chunk_size_ - repeated),
                               slice_of(parts[i], dim, repeated, chunk_size_ - repeated));
          }
        }
      });
  return results;
}

}  // namespace lamina::internal
