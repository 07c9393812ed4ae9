#pragma once

#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/compiler/codegen/context.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace lamina::internal::codegen {

/// What arrays view: symbols, a known tensor, or else a memory.
struct Elements {
  Symbols symbols{};
  Tensor constant{};
  int memory = 0;
  Symbol contents{};  ///< It exists once the memory has been written for good.
  Arena::Block block{};
  bool is_temporary = false;  ///< Whether its only holder may write over it.
};

/// A tensor as generated code sees it. Inside a vector loop it stands for one tensor in each lane.
struct Array {
  bool is_in_memory() const { return elements->symbols.empty() && !elements->constant.defined(); }
  int64_t numel() const { return numel_of(shape); }
  /// Whether its lanes can differ.
  bool varies() const;
  bool is_same(const Array& other) const;

  Shape shape;
  Strides strides;
  DType dtype;
  std::shared_ptr<Elements> elements;
  int64_t offset = 0;
  // The rest are for memory alone.
  Symbol shift{};
  int lanes = 1;
  int64_t lane_stride = 0;
};

using Arrays = std::vector<Array>;

/// Where each result would best be written, if anywhere. It may come back elsewhere.
using Destinations = std::vector<std::optional<Array>>;

/// `symbols` are in row-major order.
Array array_of(const TensorType& type, Symbols symbols);
Array array_of(const Tensor& constant);
Array argument_array(const TensorType& type, int argument);

/// Memory with the context's lanes, which lie innermost. Then comes `inner_dim`, if given, and the rest in row-major
/// order.
Array allocate(const Context& at, const TensorType& type, std::optional<int> inner_dim = {});

/// An array to write to: of symbols if it `is_unrolled`, so that every index must be a constant, and else of memory.
Array writable(const Context& at, const TensorType& type, bool is_unrolled);

/// Declares that `x` has been written for good, so that reads of it can be merged and moved.
void seal(const Context& at, const Array& x);

/// `x`, put into memory if it is not there, so that its index need not be a constant.
Array in_memory(const Context& at, const Array& x, std::optional<int> inner_dim = {});

/// `length` indices of `dim` from `start`, which must be a constant unless `x` is in memory or broadcast there.
Array slice(Array x, int dim, Symbol start, int64_t length = 1);
/// One index of `dim` in each lane.
Array slice_by_lane(Array x, int dim, Symbol start, int lanes);
Array without_unit_dim(Array x, int dim);

Array permuted(Array x, const Dims& dims);
Array expanded(Array x, const Shape& shape);
/// Nothing if that would take a copy.
std::optional<Array> viewed_as(Array x, const Shape& shape);

/// A dim of size 1 takes any index.
Symbol read(const Context& at, const Array& x, std::span<const Symbol> index);
void write(const Context& at, const Array& x, std::span<const Symbol> index, Symbol value);

/// In row-major order.
Symbols read_all(const Context& at, const Array& x);

/// Copies `from`, which broadcasts, or with `adds` adds it. It does nothing if they are one array.
void copy(const Context& at, const Array& to, const Array& from, bool adds = false);

/// Calls `body` for each number of a range, or makes a loop of one call.
void for_range(const Context& at, bool is_unrolled, Symbol begin, Symbol end, int64_t usual_count,
               absl::FunctionRef<void(Symbol)> body);

/// The same for each index of `shape`, in row-major order.
void for_each_index(const Context& at, bool is_unrolled, const Shape& shape,
                    absl::FunctionRef<void(const Symbols&)> body);

/// A symbol that can change within those.
class Cell {
 public:
  Cell(const Context& at, bool is_unrolled, Symbol first);

  Symbol get() const { return is_unrolled_ ? symbol_ : symbol_.code->get(symbol_); }
  void set(Symbol value) { is_unrolled_ ? static_cast<void>(symbol_ = value) : symbol_.code->set(symbol_, value); }

 private:
  bool is_unrolled_;
  Symbol symbol_;
};

}  // namespace lamina::internal::codegen
