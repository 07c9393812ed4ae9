#pragma once

#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/cpu/loop.h>

#include <cstdint>

namespace lamina::internal::backend {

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

/// Calls `body(out_line, a_line, b_line)` for every line along `dim`, on threads. The other dims of `a` and `b`
/// broadcast to those of `out`. An element takes `cost` simple steps.
template <class Out, class A, class B, class Body>
void for_each_line(const Tensor& out, const Tensor& a, const Tensor& b, int dim, int64_t cost, const Body& body) {
  if (out.numel() == 0) return;
  const std::array operands = {&dense(out), &dense(a), &dense(b)};
  const Loop lines = lines_of({operands[0], operands[1], operands[2]}, dim);
  parallel_for(lines.count(), cost * b.shape()[dim], [&](int64_t begin, int64_t end) {
    lines.for_each(begin, end, [&](const Loop::Steps& offsets) {
      body(Line<Out>(*operands[0], dim, offsets[0]), Line<const A>(*operands[1], dim, offsets[1]),
           Line<const B>(*operands[2], dim, offsets[2]));
    });
  });
}

/// A short line's steps each wait for the last. Taking each step for several lines in turn lets the CPU overlap them.
inline constexpr int kLinesAtOnce = 8;

/// The first elements of up to `kLinesAtOnce` lines of three tensors, in which lines are adjacent in memory.
template <class T>
struct LineGroup {
  std::array<std::array<T*, 3>, kLinesAtOnce> firsts;
  int count = 0;
};

/// `for_each_line` for a `body(group)`.
template <class T, class Body>
void for_each_line_group(const Tensor& a, const Tensor& b, const Tensor& c, int dim, int64_t cost, const Body& body) {
  if (a.numel() == 0) return;
  const std::array operands = {&dense(a), &dense(b), &dense(c)};
  const Loop lines = lines_of({operands[0], operands[1], operands[2]}, dim);
  // Long lines go one by one, so that they stay in the cache from step to step.
  const int64_t at_once = std::clamp<int64_t>(2048 / (c.shape()[dim] + 1), 1, kLinesAtOnce);
  parallel_for(lines.count(), cost * c.shape()[dim], [&](int64_t begin, int64_t end) {
    LineGroup<T> group;
    lines.for_each(begin, end, [&](const Loop::Steps& offsets) {
      for (int i = 0; i < 3; ++i)
        group.firsts[group.count][i] = reinterpret_cast<T*>(operands[i]->bytes() + offsets[i]);
      if (++group.count < at_once) return;
      body(group);
      group.count = 0;
    });
    body(group);
  });
}

/// The same with one input.
template <class Out, class In, class Body>
void for_each_line(const Tensor& out, const Tensor& in, int dim, int64_t cost, const Body& body) {
  for_each_line<Out, In, In>(out, in, in, dim, cost,
                             [&](Line<Out> y, Line<const In> x, Line<const In> /*same*/) { body(y, x); });
}

}  // namespace lamina::internal::backend
