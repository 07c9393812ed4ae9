#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>

#include <concepts>

// Sorting. It is stable, and NaN is the largest value.
namespace lamina {
namespace internal {

template <class T>
concept MistakenForDim = std::floating_point<T> || std::same_as<T, bool> || std::same_as<T, Tensor>;

}  // namespace internal

/// Elements picked along a dim, and where they were.
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
  LAMINA_FIELDS(values, indices);
};

/// The largest or smallest element of all, as `amax` and `amin`.
Tensor max(const Tensor& x);
Tensor min(const Tensor& x);

/// The first largest or smallest element along `dim`, which gets all of the derivative. NaN wins.
ValuesAndIndices max(const Tensor& x, Dim dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& x, Dim dim, bool keepdim = false);

/// For the larger or smaller of two values, use `maximum` or `minimum`.
template <internal::MistakenForDim T>
void max(const Tensor& x, const T& other) = delete;
template <internal::MistakenForDim T>
void min(const Tensor& x, const T& other) = delete;

/// The indices that sort along `dim`, or those and the sorted values.
Tensor argsort(const Tensor& x, Dim dim = -1, bool descending = false);
ValuesAndIndices sort(const Tensor& x, Dim dim = -1, bool descending = false);

/// The `k` largest or smallest elements along `dim`, in order.
ValuesAndIndices topk(const Tensor& x, int64_t k, Dim dim = -1, bool largest = true);

/// The dim comes before the flag: `sort(x, -1, true)`.
void argsort(const Tensor& x, std::same_as<bool> auto descending) = delete;
void sort(const Tensor& x, std::same_as<bool> auto descending) = delete;
void topk(const Tensor& x, int64_t k, std::same_as<bool> auto largest) = delete;

/// Where each of `values` would go in `sorted`: before its equals, or after them if `right`. `sorted` is a vector, or
/// has the leading dims of `values`.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right = false);

}  // namespace lamina
