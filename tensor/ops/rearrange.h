#pragma once

#include <lamina/tensor/core/modes.h>
#include <lamina/tensor/core/tensor.h>

#include <optional>
#include <vector>

// Operations that cut tensors up, reorder them or repeat them. A cut gives at most 2^24 pieces.
namespace lamina {

/// Pieces along `dim`: of `size` each, but for a shorter last one, or of the given `sizes`.
std::vector<Tensor> split(const Tensor& x, int64_t size, Dim dim = 0);
std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Dim dim = 0);

/// At most `chunks` pieces along `dim`, of equal size but for the last.
std::vector<Tensor> chunk(const Tensor& x, int64_t chunks, Dim dim = 0);

/// Every slice along `dim`, without that dim.
std::vector<Tensor> unbind(const Tensor& x, Dim dim = 0);

/// Reverses the order along each of `dims`.
Tensor flip(const Tensor& x, const Dims& dims);

/// Rotates by `shifts[i]` places along `dims[i]`, or with `kAllDims` as one flat list.
Tensor roll(const Tensor& x, const Shape& shifts, const Dims& dims = kAllDims);

/// Copies of all of `x` side by side, `repeats[i]` along dim `i`. There can be more entries than dims.
Tensor repeat(const Tensor& x, const Shape& repeats);

/// Each slice along `dim`, or each element, `repeats` times in a row.
Tensor repeat_interleave(const Tensor& x, int64_t repeats, std::optional<Dim> dim = {});

/// The windows of `size` elements along `dim`, `step` apart. Their elements are a new last dim.
Tensor unfold(const Tensor& x, Dim dim, int64_t size, int64_t step);

/// Whether a grid is indexed as a matrix or as a plot.
using MeshgridIndexing = OneOf<kIJ, kXY>;

/// The coordinates of a grid, one tensor for each vector of them. `kXY` swaps the first two dims.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, MeshgridIndexing indexing = kIJ);

}  // namespace lamina
