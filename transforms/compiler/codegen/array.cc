#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/primitives/parameters.h>
#include <lamina/transforms/compiler/codegen/array.h>
#include <lamina/transforms/compiler/codegen/formulas.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>
#include <vector>

namespace lamina::internal::codegen {
namespace {

/// The dims of a new array, from the innermost.
Dims layout_for(int rank, std::optional<int> inner_dim) {
  Dims order;
  if (inner_dim) order.push_back(*inner_dim);
  for (int dim = rank - 1; dim >= 0; --dim) {
    if (dim != inner_dim) order.push_back(dim);
  }
  return order;
}

/// The offset of each element, in row-major order.
std::vector<int64_t> offsets_of(const Array& x) {
  std::vector<int64_t> offsets = {x.offset};
  offsets.reserve(x.numel());
  for (int dim = rank_of(x.shape) - 1; dim >= 0; --dim) {
    for (size_t inner = offsets.size(), i = inner; i < inner * x.shape[dim]; ++i)
      offsets.push_back(offsets[i - inner] + x.strides[dim]);
  }
  return offsets;
}

Address address_of(const Array& x, int64_t offset) {
  return {x.elements->memory, x.dtype, offset, x.shift, x.lanes, x.lane_stride};
}

Symbol read_at(const Context& at, const Array& x, int64_t offset) {
  const Elements& elements = *x.elements;
  if (!elements.symbols.empty()) return elements.symbols[offset];
  if (!elements.constant.defined()) return at.code().load(address_of(x, offset), elements.contents);
  return at.code().constant(dense(elements.constant).bytes() + offset * static_cast<int64_t>(element_size(x.dtype)),
                            x.dtype);
}

Array at_index(Array x, std::span<const Symbol> index) {
  for (int dim = 0; dim < std::ssize(index); ++dim) x = slice(std::move(x), dim, index[dim]);
  return x;
}

/// `x` with size 1 along the dims that it broadcasts.
Array without_repeats(Array x) {
  for (size_t dim = 0; dim < x.shape.size(); ++dim) {
    if (x.strides[dim] == 0) x.shape[dim] = 1;
  }
  return x;
}

/// Lays a known array among the routine's constants, once for each layout.
Array among_constants(const Context& at, const Array& x, std::optional<int> inner_dim) {
  const Dims order = layout_for(rank_of(x.shape), inner_dim);
  const Array outermost_first =
      permuted(x, Dims(std::make_reverse_iterator(order.end()), std::make_reverse_iterator(order.begin())));
  const Tensor value = dense(x.elements->constant).view(outermost_first.shape, outermost_first.strides, x.offset);
  std::string key;
  append_bytes(static_cast<const void*>(dense(value).bytes()), key);
  append_bytes(x.dtype, key);
  append_list(value.shape(), key);
  append_list(dense(value).strides(), key);
  Routine& routine = at.code().routine();
  const auto [entry, is_new] = at.draft->constant_offsets.try_emplace(std::move(key), routine.constant_bytes);
  const auto element = static_cast<int64_t>(element_size(x.dtype));
  if (is_new) {
    constexpr int64_t kCacheLine = 64;
    routine.constants.emplace_back(routine.constant_bytes, value);
    routine.constant_bytes += backend::ceil_div(value.numel() * element, kCacheLine) * kCacheLine;
  }
  return {x.shape, packed_strides(x.shape, order), x.dtype,
          std::make_shared<Elements>(Elements{.memory = Routine::kConstants}), entry->second / element};
}

void copy_unrolled(const Context& at, const Array& to, const Array& from, bool adds) {
  // Lanes that lie apart are written a few neighbours at a time. Otherwise the elements go in the order of the source,
  // which keeps together those that share work, such as a column of a Jacobian.
  const size_t longest_run = to.lane_stride != 1 ? std::min(to.lanes, 4) : 1;
  Dims order = dim_range(0, rank_of(to.shape));
  std::ranges::sort(order, {},
                    [&](int dim) { return std::pair(-std::abs((longest_run > 1 ? to : from).strides[dim]), dim); });
  Symbols values = read_all(at, permuted(from, order));
  const std::vector<int64_t> offsets = offsets_of(permuted(to, order));
  for (size_t i = 0; adds && i < values.size(); ++i) values[i] = read_at(at, to, offsets[i]) + values[i];
  for (size_t i = 0, run = 1; i < values.size(); i += run) {
    run = 1;
    while (run < longest_run && i + run < values.size() && offsets[i + run] == offsets[i + run - 1] + 1) ++run;
    run = std::bit_floor(run);
    if (to.is_in_memory()) {
      at.code().store(address_of(to, offsets[i]), std::span(values).subspan(i, run));
    } else {
      to.elements->symbols[offsets[i]] = values[i];
    }
  }
}

/// Both are in memory, or `from` is one element.
void copy_in_loops(const Context& at, const Array& to, const Array& from, bool adds) {
  constexpr int64_t kMostUnrolled = 8;
  if (to.numel() <= kMostUnrolled) return copy_unrolled(at, to, from, adds);
  const Dims dims = dim_range(0, rank_of(to.shape));
  const int dim = std::ranges::max(dims, {}, [&](int d) { return to.shape[d] > 1 ? std::abs(to.strides[d]) : -1; });
  const int64_t size = to.shape[dim];
  const bool is_last = to.numel() == size;
  const bool in_vectors = is_last && !to.varies() && !from.varies();
  const auto vector =
      static_cast<int>(std::min<int64_t>(2 * at.draft->machine.vector_bytes / element_size(to.dtype), 32));
  int64_t done = 0;
  for (int step = in_vectors ? vector : is_last ? 4 : 1; done < size; step /= 2) {
    const int64_t count = (size - done) / step;
    const Builder::Range range{at.code().integer(done), at.code().integer(done + count * step), count, step};
    at.code().repeat(range, "copy " + std::to_string(size), [&](Symbol i) {
      const auto part = [&](const Array& x) {
        return in_vectors ? slice_by_lane(x, dim, i, step) : slice(x, dim, i, step);
      };
      copy_in_loops(at, part(to), part(from), adds);
    });
    done += count * step;
  }
}

}  // namespace

bool Array::varies() const {
  return lanes > 1 || (shift.exists() && shift.lanes() > 1) ||
         std::ranges::any_of(elements->symbols, [](Symbol x) { return x.exists() && x.lanes() > 1; });
}

bool Array::is_same(const Array& other) const {
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && strides[dim] != other.strides[dim]) return false;
  }
  return elements == other.elements && offset == other.offset && shift.id == other.shift.id && lanes == other.lanes &&
         lane_stride == other.lane_stride;
}

Array array_of(const TensorType& type, Symbols symbols) {
  return {type.shape, row_major_strides(type.shape), type.dtype,
          std::make_shared<Elements>(Elements{std::move(symbols)})};
}

Array array_of(const Tensor& constant) {
  return {constant.shape(), dense(constant).strides(), constant.dtype(),
          std::make_shared<Elements>(Elements{.constant = constant})};
}

Array argument_array(const TensorType& type, int argument) {
  return {type.shape, row_major_strides(type.shape), type.dtype,
          std::make_shared<Elements>(Elements{.memory = argument})};
}

Array allocate(const Context& at, const TensorType& type, std::optional<int> inner_dim) {
  constexpr int64_t kCacheLine = 64;
  constexpr int64_t kConflictingStride = 512;
  const auto element = static_cast<int64_t>(element_size(type.dtype));
  Strides strides = zero_strides(type.shape);
  int64_t size = at.lanes;
  for (const int dim : layout_for(rank_of(type.shape), inner_dim)) {
    strides[dim] = size;
    size *= type.shape[dim];
    // Rows that are read side by side must not all fall into one set of the cache.
    if (dim == inner_dim && size * element % kConflictingStride == 0) size += kCacheLine / element;
  }
  Arena::Block block = (at.is_in_part ? at.draft->own_space : at.draft->shared_space).reserve(size * element);
  const int64_t offset = *block / element;
  Elements elements{.memory = at.is_in_part ? Routine::kOwnSpace : Routine::kSharedSpace,
                    .block = std::move(block),
                    .is_temporary = true};
  return {type.shape, std::move(strides), type.dtype,          std::make_shared<Elements>(std::move(elements)), offset,
          {},         at.lanes,           at.lanes > 1 ? 1 : 0};
}

Array writable(const Context& at, const TensorType& type, bool is_unrolled) {
  return is_unrolled ? array_of(type, Symbols(numel_of(type.shape))) : allocate(at, type);
}

void seal(const Context& at, const Array& x) {
  if (x.is_in_memory()) x.elements->contents = at.code().contents();
}

Array in_memory(const Context& at, const Array& x, std::optional<int> inner_dim) {
  if (x.is_in_memory()) return x;
  const Array stored = without_repeats(x);
  if (x.elements->constant.defined()) return expanded(among_constants(at, stored, inner_dim), x.shape);
  Context own = at;
  if (!x.varies()) own.lanes = 1;
  const Array memory = allocate(own, {stored.shape, x.dtype}, inner_dim);
  copy_unrolled(at, memory, stored, /*adds=*/false);
  seal(at, memory);
  return expanded(memory, x.shape);
}

Array slice(Array x, int dim, Symbol start, int64_t length) {
  const int64_t stride = x.shape[dim] == 1 ? 0 : x.strides[dim];
  x.shape[dim] = length;
  if (start.known()) {
    x.offset += static_cast<int64_t>(*start.known()) * stride;
  } else if (stride != 0) {
    const Symbol more = start * start.code->integer(stride);
    x.shift = x.shift.exists() ? x.shift + more : more;
  }
  return x;
}

Array slice_by_lane(Array x, int dim, Symbol start, int lanes) {
  if (lanes > 1 && x.shape[dim] > 1 && x.strides[dim] != 0) {
    x.lanes = lanes;
    x.lane_stride = x.strides[dim];
  }
  return slice(std::move(x), dim, start);
}

Array without_unit_dim(Array x, int dim) {
  x.shape = without_dim(x.shape, dim);
  x.strides = without_dim(x.strides, dim);
  return x;
}

Array permuted(Array x, const Dims& dims) {
  const Array before = x;
  for (size_t i = 0; i < dims.size(); ++i) {
    x.shape[i] = before.shape[dims[i]];
    x.strides[i] = before.strides[dims[i]];
  }
  return x;
}

Array expanded(Array x, const Shape& shape) {
  Strides strides;
  strides.resize(shape.size() - x.shape.size(), 0);
  for (size_t dim = 0; dim < x.shape.size(); ++dim) strides.push_back(x.shape[dim] == 1 ? 0 : x.strides[dim]);
  x.shape = shape;
  x.strides = std::move(strides);
  return x;
}

std::optional<Array> viewed_as(Array x, const Shape& shape) {
  std::optional<Strides> strides = strides_for_reshape(x.shape, x.strides, shape);
  if (!strides) return std::nullopt;
  x.shape = shape;
  x.strides = std::move(*strides);
  return x;
}

Symbol read(const Context& at, const Array& x, std::span<const Symbol> index) {
  const Array one = at_index(x, index);
  return read_at(at, one, one.offset);
}

void write(const Context& at, const Array& x, std::span<const Symbol> index, Symbol value) {
  const Array one = at_index(x, index);
  if (x.is_in_memory()) return at.code().store(address_of(one, one.offset), {&value, 1});
  x.elements->symbols[one.offset] = value;
}

Symbols read_all(const Context& at, const Array& x) {
  Symbols symbols;
  symbols.reserve(x.numel());
  for (const int64_t offset : offsets_of(x)) symbols.push_back(read_at(at, x, offset));
  return symbols;
}

void copy(const Context& at, const Array& to, const Array& from, bool adds) {
  if (to.numel() == 0) return;
  const Array all = expanded(from, to.shape);
  if (!adds && to.is_same(all)) return;
  to.elements->contents = {};
  const bool is_one_element = without_repeats(all).numel() == 1;
  const bool is_in_symbols = !all.elements->symbols.empty() && all.numel() <= std::ssize(all.elements->symbols);
  if (is_in_symbols || !to.is_in_memory() || to.numel() <= at.limit) return copy_unrolled(at, to, all, adds);
  copy_in_loops(at, to, is_one_element ? all : in_memory(at, all), adds);
}

void for_range(const Context& at, bool is_unrolled, Symbol begin, Symbol end, int64_t usual_count,
               absl::FunctionRef<void(Symbol)> body) {
  if (!is_unrolled)
    return at.code().repeat({begin, end, usual_count}, "for about " + std::to_string(usual_count), body);
  for (auto i = static_cast<int64_t>(begin.known().value()); i < end.known().value(); ++i) body(at.code().integer(i));
}

void for_each_index(const Context& at, bool is_unrolled, const Shape& shape,
                    absl::FunctionRef<void(const Symbols&)> body) {
  if (shape.empty()) return body({});
  const int64_t size = shape.back();
  for_each_index(at, is_unrolled, without_dim(shape, rank_of(shape) - 1), [&](Symbols index) {
    index.emplace_back();
    for_range(at, is_unrolled, at.code().integer(0), at.code().integer(size), size, [&](Symbol i) {
      index.back() = i;
      body(index);
    });
  });
}

Cell::Cell(const Context& at, bool is_unrolled, Symbol first)
    : is_unrolled_(is_unrolled), symbol_(is_unrolled ? first : at.code().variable(first.dtype(), at.lanes)) {
  set(first);
}

}  // namespace lamina::internal::codegen
