#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/exchange/dlpack_types.h>

#include <array>
#include <bit>
#include <string>

namespace lamina::internal {
namespace {

constexpr uint8_t kBoolCode = 6;  // Older headers have no `kDLBool`.

uint8_t code_of(DType dtype) {
  if (dtype == kBool) return kBoolCode;
  if (is_complex(dtype)) return kDLComplex;
  if (dtype == kUInt8) return kDLUInt;
  if (dtype == kBFloat16) return kDLBfloat;
  return is_floating_point(dtype) ? kDLFloat : kDLInt;
}

std::string name_of(DLDataType type) {
  constexpr std::array kKinds = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  if (type.code < kKinds.size()) return kKinds[type.code] + std::to_string(type.bits);
  return "code " + std::to_string(type.code) + " with " + std::to_string(type.bits) + " bits";
}

std::string device_name(int32_t type) {
  switch (type) {
    case kDLCUDA: return "CUDA";
    case kDLCUDAHost: return "CUDA host";
    case kDLOpenCL: return "OpenCL";
    case kDLVulkan: return "Vulkan";
    case kDLMetal: return "Metal";
    case kDLROCM: return "ROCm";
    case kDLROCMHost: return "ROCm host";
    case kDLCUDAManaged: return "CUDA managed";
    default: return "type " + std::to_string(type);
  }
}

}  // namespace

DLDataType to_dlpack_dtype(DType dtype) {
  return {.code = code_of(dtype), .bits = static_cast<uint8_t>(8 * element_size(dtype)), .lanes = 1};
}

DType from_dlpack_dtype(DLDataType type) {
  if (type.lanes != 1) fail("got elements of ", type.lanes, " lanes, but needs 1. Make the lanes a last dim.");
  for (const DType dtype : kAllDTypes) {
    const DLDataType known = to_dlpack_dtype(dtype);
    if (type.code == known.code && type.bits == known.bits) return dtype;
  }
  fail("got dtype ", name_of(type),
       ", which lamina lacks. Convert it to bool, uint8, int32, int64, or a floating or complex dtype that it has, "
       "first.");
}

void check_on_cpu(const DLDevice& device) {
  // A newer producer can send a number outside the range of this header's enum.
  const auto type = std::bit_cast<int32_t>(device.device_type);
  if (type == kDLCPU) return;
  fail("got a tensor on ", device_name(type), " device ", device.device_id,
       ", but takes only CPU memory. Copy it to the CPU first.");
}

}  // namespace lamina::internal
