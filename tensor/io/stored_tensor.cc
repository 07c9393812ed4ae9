#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/io/stored_tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

namespace lamina::internal::io {
namespace {

float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

float from_float16(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t exponent = (bits >> 10) & 0x1FU;
  const uint32_t fraction = bits & 0x3FFU;
  if (exponent == 0) return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(fraction * 0x1p-24F));
  const uint32_t rebiased = exponent == 0x1F ? 0xFF : exponent - 15 + 127;
  return std::bit_cast<float>(sign | rebiased << 23 | fraction << 13);
}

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

// The first row of each dtype is the one in which it is saved.
constexpr std::array kStoredTypes = {
    stored_as<uint8_t, bool>("b1", "BOOL"),  // A byte other than 0 or 1 is no valid C++ bool.
    stored_as<uint8_t>("u1", "U8"),
    stored_as<int32_t>("i4", "I32"),
    stored_as<int64_t>("i8", "I64"),
    stored_as<float>("f4", "F32"),
    stored_as<double>("f8", "F64"),
    stored_as<int8_t, int32_t>("i1", "I8"),
    stored_as<int16_t, int32_t>("i2", "I16"),
    stored_as<uint16_t, int32_t>("u2", "U16"),
    stored_as<uint32_t, int64_t>("u4", "U32"),
    stored_as<uint64_t, int64_t, from_uint64>("u8", "U64"),
    stored_as<uint16_t, float, from_float16>("f2", "F16"),
    stored_as<uint16_t, float, from_bfloat16>("", "BF16"),
};

void swap_byte_order(std::span<std::byte> elements, size_t size) {
  for (size_t first = 0; first < elements.size(); first += size) std::ranges::reverse(elements.subspan(first, size));
}

void read_little_endian(Source& source, const StoredTensor& stored, std::span<std::byte> out) {
  source.read(out);
  if (stored.big_endian) swap_byte_order(out, stored.type->size);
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

void MemoryBudget::reserve(const StoredTensor& stored) {
  if (stored.type == nullptr) {
    fail("the ", stored.kind, stored.kind.empty() ? "" : " ", "dtype ", in_quotes(stored.spelling),
         " is not supported. Only bools, integers and floats of 16 to 64 bits can be loaded. To leave an entry out, "
         "list the others in the option `names`.");
  }
  if (stored.loaded_bytes() > max_bytes_ - reserved_) {
    fail(Cause::kResourceExhausted, "its tensors need more than the limit of ", max_bytes_,
         " bytes. Raise max_bytes if you trust the file.");
  }
  reserved_ += stored.loaded_bytes();
}

Tensor read_tensor(Source& source, const StoredTensor& stored) {
  const Shape& shape = stored.shape;
  const Strides strides =
      stored.column_major ? packed_strides(shape, dim_range(0, rank_of(shape))) : row_major_strides(shape);
  Tensor x = uninitialized(shape, strides, stored.type->dtype);
  if (stored.type->convert == nullptr) {
    read_little_endian(source, stored, {dense(x).bytes(), stored.stored_bytes()});
  } else {
    read_converted(source, stored, dense(x).bytes());
  }
  return x;
}

}  // namespace lamina::internal::io
