#pragma once

#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/parallel.h>

#include <cstdint>

namespace lamina::internal::cpu {

/// The elements of a tensor along one dim.
template <class T>
struct Line {
  Line(const DenseTensor& x, int dim, int64_t offset)
      : first(reinterpret_cast<T*>(x.bytes() + offset)), stride(x.strides()[dim]), size(x.shape()[dim]) {}

  T& operator[](int64_t i) const { return first[i * stride]; }

  T* first;
  int64_t stride;
  int64_t size;
};

/// Calls `body(out_line, in_line)` for every line along `dim`, on threads. An element takes `cost` simple steps.
template <class Out, class In, class Body>
void for_each_line(const Tensor& out, const Tensor& in, int dim, int64_t cost, const Body& body) {
  if (out.numel() == 0) return;
  const DenseTensor& to = dense(out);
  const DenseTensor& from = dense(in);
  const Loop lines = lines_of({&to, &from}, dim);
  parallel_for(lines.count(), cost * from.shape()[dim], [&](int64_t begin, int64_t end) {
    lines.for_each(begin, end, [&](const Loop::Steps& offsets) {
      body(Line<Out>(to, dim, offsets[0]), Line<const In>(from, dim, offsets[1]));
    });
  });
}

}  // namespace lamina::internal::cpu
