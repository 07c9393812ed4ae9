#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/kernels.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/cpu/loop.h>
#include <lamina/tensor/cpu/scalar_math.h>

#include <cmath>
#include <limits>

namespace lamina::internal::backend {
namespace {

// The operands of both kernels: the table is what the indices point into, and the items are what is read or added.
constexpr int kItems = 0;
constexpr int kIndex = 1;
constexpr int kTable = 2;

constexpr int64_t kSkip = -1;

/// `index` in [0, `size`), or `kSkip`.
int64_t resolve_index(int64_t index, int64_t size, const IndexRules& rules) {
  if (rules.skips(index)) return kSkip;
  if (rules.is_out_of_range(index, size)) {
    fail(Cause::kOutOfRange, "index ", index, " is out of range for a dim of size ", size, ".");
  }
  return index < 0 ? index + size : index;
}

/// Pairs each item with the element of the table that its index names.
template <class T>
class Pairing {
 public:
  Pairing(const Tensor& items, const Tensor& index, const Tensor& table, int dim, const IndexRules& rules)
      : items_(dense(items)),
        index_(dense(index)),
        table_(dense(table)),
        walk_(items.shape()),
        dim_(dim),
        rules_(rules) {
    walk_.set(kItems, items_);
    walk_.set(kIndex, index_);
    walk_.set(kTable, table_);
    walk_.freeze(kTable, dim);
  }

  const Walk& walk() const { return walk_; }

  /// Calls `visit(item, element)` along `row`, or `visit(item)` where the index is skipped.
  template <class Visit>
  void visit_row(const Loop::Dim& row, const Loop::Steps& offsets, const Visit& visit) const {
    auto* items = reinterpret_cast<T*>(items_.bytes() + offsets[kItems]);
    const auto* indices = reinterpret_cast<const int64_t*>(index_.bytes() + offsets[kIndex]);
    auto* table = reinterpret_cast<T*>(table_.bytes() + offsets[kTable]);
    const int64_t item_stride = row.steps[kItems] / int64_t{sizeof(T)};
    const int64_t index_stride = row.steps[kIndex] / int64_t{sizeof(int64_t)};
    const int64_t table_stride = row.steps[kTable] / int64_t{sizeof(T)};
    // One index often serves a whole row, as in an embedding.
    const int64_t run = index_stride == 0 ? row.size : 1;
    for (int64_t first = 0; first < row.size; first += run) {
      const int64_t index = resolve_index(indices[first * index_stride], table_.shape()[dim_], rules_);
      if (index == kSkip) {
        for (int64_t i = first; i < first + run; ++i) visit(items[i * item_stride]);
        continue;
      }
      T* elements = table + index * table_.strides()[dim_];
      if (item_stride == 1 && table_stride == 1) {
#pragma omp simd
        for (int64_t i = first; i < first + run; ++i) visit(items[i], elements[i]);
      } else {
        for (int64_t i = first; i < first + run; ++i) visit(items[i * item_stride], elements[i * table_stride]);
      }
    }
  }

 private:
  const DenseTensor& items_;
  const DenseTensor& index_;
  const DenseTensor& table_;
  Walk walk_;
  int dim_;
  IndexRules rules_;
};

/// Takes each of `source` to its element of `out`, in row-major order. Threads share out the slabs of `out`, which are
/// its slices along the dims before `dim`, so no two write to one element.
template <class T>
class Scattering {
 public:
  Scattering(const Tensor& out, const Tensor& source, const Tensor& index, int dim, const IndexRules& rules)
      : pairing_(source, index, out, dim, rules),
        slabs_(pairing_.walk().loop(slab_dims(out, dim, /*between=*/true))),
        rows_(pairing_.walk().loop(slab_dims(out, dim, /*between=*/false))),
        row_(rows_.take_inner()) {}

  int64_t items_per_slab() const { return rows_.count() * row_.size; }

  /// Calls `body(begin, end)` on threads, for ranges of slabs.
  template <class Body>
  void share_out(const Body& body) const {
    parallel_for(slabs_.count(), items_per_slab(), body);
  }

  const Loop& slabs() const { return slabs_; }

  /// Calls `visit(item, element)` for the items of one slab.
  template <class Visit>
  void visit_slab(const Loop::Steps& slab, const Visit& visit) const {
    rows_.for_each(0, rows_.count(), [&](Loop::Steps offsets) {
      for (int i = 0; i < Loop::kMaxOperands; ++i) offsets[i] += slab[i];
      pairing_.visit_row(row_, offsets,
                         [&]([[maybe_unused]] T item, auto&... element) { (visit(item, element), ...); });
    });
  }

  template <class Visit>
  void visit_all(const Visit& visit) const {
    share_out([&](int64_t begin, int64_t end) {
      slabs_.for_each(begin, end, [&](const Loop::Steps& slab) { visit_slab(slab, visit); });
    });
  }

 private:
  /// The dims that lead from slab to slab if `between`, and those within a slab if not.
  static Dims slab_dims(const Tensor& out, int dim, bool between) {
    Dims dims;
    for (int d = out.dim() - 1; d >= 0; --d) {
      if ((d < dim && out.shape()[d] > 1) == between) dims.push_back(d);
    }
    return dims;
  }

  Pairing<T> pairing_;
  Loop slabs_;
  Loop rows_;
  Loop::Dim row_;
};

/// `x` if nobody else can see it, or else a copy.
Tensor writable(Tensor x) {
  if (dense(x).is_sole_owner() && dense(x).is_contiguous()) return x;
  return copied(x, x.dtype());
}

/// How many items could be sent to one element.
int64_t most_terms(const Shape& items, const ScatterAdd& p) {
  int64_t terms = 1;
  for (int d = 0; d < rank_of(items); ++d) {
    if (d == p.dim || p.shape[d] == 1) terms *= items[d];
  }
  return terms;
}

/// Kahan's summation: what rounding takes from each element is kept beside it, and joins its next term.
template <class T>
void add_without_drift(const Scattering<T>& scattering, const Tensor& out, int dim) {
  const int64_t slab_size = numel_of(Shape(out.shape().begin() + dim, out.shape().end()));
  scattering.share_out([&](int64_t begin, int64_t end) {
    const Tensor scratch = uninitialized({slab_size}, out.dtype());
    T* losses = dense(scratch).data<T>();
    scattering.slabs().for_each(begin, end, [&](const Loop::Steps& slab) {
      const auto* first = reinterpret_cast<const T*>(dense(out).bytes() + slab[kTable]);
      // A few lookups in a large table must not cost a pass over all of it.
      if (slab_size > scattering.items_per_slab()) {
        scattering.visit_slab(slab, [=](T /*item*/, T& element) { losses[&element - first] = 0; });
      } else {
        std::fill_n(losses, slab_size, T());
      }
      scattering.visit_slab(slab, [=](T item, T& element) {
        T& lost = losses[&element - first];
        const T term = item + lost;
        const T total = element + term;
        const T loss = term - (total - element);
        lost = std::abs(loss) <= std::numeric_limits<T>::max() ? loss : 0;
        element = total;
      });
    });
  });
}

}  // namespace

TensorList kernel(const Gather& p, std::span<Tensor> operands, ResultTypes&& results) {
  const DenseTensor& table = dense(operands[0]);
  if (table.strides()[p.dim] == 0 && !p.rules.skipped.enabled && numel_of(results[0].shape) > 0) {
    // Every index reads the same element, as when a branch picks some examples' copies of a shared weight.
    const Tensor indices = backend::contiguous(operands[1]);
    for (const int64_t index : std::span(dense(indices).data<int64_t>(), indices.numel())) {
      resolve_index(index, table.shape()[p.dim], p.rules);
    }
    Tensor first = table.view(with_size(table.shape(), p.dim, 1), table.strides());
    return kernel(Expand{results[0].shape}, {&first, 1}, {});
  }
  Tensor out = uninitialized(results[0].shape, results[0].dtype);
  if (out.numel() == 0) return out;
  with_stored_type(out.dtype(), [&]<class T> {
    const Pairing<T> pairing(out, operands[1], operands[0], p.dim, p.rules);
    Loop rows = pairing.walk().loop(pairing.walk().by_stride(dim_range(0, out.dim())));
    const Loop::Dim row = rows.take_inner();
    parallel_for(rows.count(), row.size, [&](int64_t begin, int64_t end) {
      rows.for_each(begin, end, [&](const Loop::Steps& offsets) {
        pairing.visit_row(row, offsets, [](T& item, T element = T()) { item = element; });
      });
    });
  });
  return out;
}

TensorList kernel(const ScatterAdd& p, std::span<Tensor> operands, ResultTypes&& results) {
  Tensor out = filled(p.shape, 0, results[0].dtype);
  if (operands[0].numel() == 0) return out;
  with_type(out.dtype(), [&]<class T> {
    const Scattering<T> scattering(out, operands[0], operands[1], p.dim, p.rules);
    if constexpr (std::floating_point<T>) {
      if (most_terms(operands[0].shape(), p) > kMostPlainTerms) return add_without_drift(scattering, out, p.dim);
    }
    scattering.visit_all([](T item, T& element) { element = scalar::add(element, item); });
  });
  return out;
}

TensorList kernel(const Put& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  Tensor out = writable(std::move(operands[0]));
  if (operands[1].numel() == 0) return out;
  with_stored_type(out.dtype(), [&]<class T> {
    const Scattering<T> scattering(out, operands[1], operands[2], p.dim, {});
    if constexpr (!Half<T>) {
      if (p.adds) return scattering.visit_all([](T item, T& element) { element = scalar::add(element, item); });
    }
    scattering.visit_all([](T item, T& element) { element = item; });
  });
  return out;
}

TensorList kernel(const ScatterExtremum& p, std::span<Tensor> operands, ResultTypes&& /*results*/) {
  Tensor out = writable(std::move(operands[0]));
  if (operands[1].numel() == 0) return out;
  with_type(out.dtype(), [&]<class T> {
    Scattering<T>(out, operands[1], operands[2], p.dim, {}).visit_all([&](T item, T& element) {
      element = p.largest ? scalar::maximum(element, item) : scalar::minimum(element, item);
    });
  });
  return out;
}

}  // namespace lamina::internal::backend
