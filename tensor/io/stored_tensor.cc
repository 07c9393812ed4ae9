#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/half.h>
#include <lamina/tensor/io/stored_tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <cstring>
#include <ranges>
#include <utility>
#include <vector>

namespace lamina::internal::io {
namespace {

int64_t from_uint64(uint64_t value) {
  if (!std::in_range<int64_t>(value)) fail(Cause::kOutOfRange, "the uint64 value ", value, " does not fit in int64.");
  return static_cast<int64_t>(value);
}

template <class Stored, class Loaded>
Loaded by_cast(Stored value) {
  return static_cast<Loaded>(value);
}

template <class Stored, class Loaded, Loaded (*kConvert)(Stored)>
void convert_each(std::span<const std::byte> stored, std::byte* out) {
  for (size_t i = 0; i < stored.size() / sizeof(Stored); ++i) {
    Stored value;
    std::memcpy(&value, &stored[i * sizeof(Stored)], sizeof(Stored));
    reinterpret_cast<Loaded*>(out)[i] = kConvert(value);
  }
}

template <class Stored, class Loaded = Stored, Loaded (*kConvert)(Stored) = by_cast<Stored, Loaded>>
constexpr StoredType stored_as(std::string_view npy_name, std::string_view safetensors_name) {
  return {npy_name, safetensors_name, sizeof(Stored), dtype_of<Loaded>(),
          std::same_as<Stored, Loaded> ? nullptr : convert_each<Stored, Loaded, kConvert>};
}

// The first row of each dtype is the one in which it is saved, and the first of each name the one that loads it.
// The last of each name loads it without widening.
constexpr std::array kStoredTypes = {
    stored_as<uint8_t, bool>("b1", "BOOL"),  // A byte other than 0 or 1 is no valid C++ bool.
    stored_as<uint8_t>("u1", "U8"),
    stored_as<int32_t>("i4", "I32"),
    stored_as<int64_t>("i8", "I64"),
    stored_as<float>("f4", "F32"),
    stored_as<double>("f8", "F64"),
    stored_as<std::complex<float>>("c8", "C64"),
    StoredType{"c16", "", 16, kComplex128, nullptr},
    stored_as<int8_t, int32_t>("i1", "I8"),
    stored_as<int16_t, int32_t>("i2", "I16"),
    stored_as<uint16_t, int32_t>("u2", "U16"),
    stored_as<uint32_t, int64_t>("u4", "U32"),
    stored_as<uint64_t, int64_t, from_uint64>("u8", "U64"),
    stored_as<Float16, float>("f2", "F16"),
    stored_as<BFloat16, float>("", "BF16"),
    StoredType{"f2", "F16", 2, kFloat16, nullptr},
    StoredType{"", "BF16", 2, kBFloat16, nullptr},
};

void swap_byte_order(std::span<std::byte> elements, size_t size) {
  for (size_t first = 0; first < elements.size(); first += size) std::ranges::reverse(elements.subspan(first, size));
}

void read_little_endian(Source& source, const StoredTensor& stored, std::span<std::byte> out) {
  source.read(out);
  if (stored.big_endian) swap_byte_order(out, stored.type->size / (is_complex(stored.type->dtype) ? 2 : 1));
}

/// Works a block at a time, so that the stored elements are never all in memory beside the loaded ones.
void read_converted(Source& source, const StoredTensor& stored, std::byte* out) {
  constexpr uint64_t kBlockBytes = 1 << 16;
  std::vector<std::byte> block;
  for (uint64_t left = stored.stored_bytes(); left > 0; left -= block.size()) {
    block.resize(std::min(left, kBlockBytes));
    read_little_endian(source, stored, block);
    stored.type->convert(block, out);
    out += block.size() / stored.type->size * element_size(stored.type->dtype);
  }
}

}  // namespace

const StoredType* find_stored_type(std::string_view StoredType::* format, std::string_view name) {
  const auto found = std::ranges::find(kStoredTypes, name, format);
  return name.empty() || found == kStoredTypes.end() ? nullptr : &*found;
}

const StoredType& stored_type_of(DType dtype) { return *std::ranges::find(kStoredTypes, dtype, &StoredType::dtype); }

const StoredType& as_asked(const StoredType& type, const LoadOptions& options) {
  const auto name = &StoredType::safetensors_name;
  return options.widen ? *std::ranges::find(kStoredTypes, type.*name, name)
                       : *std::ranges::find(kStoredTypes | std::views::reverse, type.*name, name);
}

void MemoryBudget::reserve(const StoredTensor& stored) {
  if (stored.type == nullptr) {
    fail("the ", stored.kind, stored.kind.empty() ? "" : " ", "dtype ", in_quotes(stored.spelling),
         " is not supported. Only bools, integers, floats of 16 to 64 bits and complex numbers of 64 or 128 can be "
         "loaded. To leave an entry out, list the others in the option `names`.");
  }
  const uint64_t bytes = numel_of(stored.shape) * element_size(as_asked(*stored.type, options_).dtype);
  if (bytes > options_.max_bytes - reserved_) {
    fail(Cause::kResourceExhausted, "its tensors need more than the limit of ", options_.max_bytes,
         " bytes. Raise max_bytes if you trust the file.");
  }
  reserved_ += bytes;
}

Tensor read_tensor(Source& source, StoredTensor stored, const LoadOptions& options) {
  stored.type = &as_asked(*stored.type, options);
  const Shape& shape = stored.shape;
  const Strides strides =
      stored.column_major ? packed_strides(shape, dim_range(0, rank_of(shape))) : row_major_strides(shape);
  if (options.map && stored.type->convert == nullptr && !stored.big_endian && numel_of(shape) > 0) {
    if (std::optional<MappedBytes> bytes = source.map(stored.stored_bytes(), stored.type->size)) {
      return TensorAccess::make<DenseTensor>(Shape(shape), Strides(strides), stored.type->dtype, std::move(bytes->file),
                                             bytes->first);
    }
  }
  Tensor x = uninitialized(shape, strides, stored.type->dtype);
  if (stored.type->convert == nullptr) {
    read_little_endian(source, stored, {dense(x).bytes(), stored.stored_bytes()});
  } else {
    read_converted(source, stored, dense(x).bytes());
  }
  return x;
}

}  // namespace lamina::internal::io
