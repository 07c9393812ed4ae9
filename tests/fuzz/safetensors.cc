// Any bytes must give tensors that use them all, or an `Error`.
#include <lamina/tensor/io/safetensors_header.h>

#include <cstdlib>

#include "memory_source.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace io = lamina::internal::io;
  lamina::test::MemorySource source(std::as_bytes(std::span(data, size)));
  try {
    const io::SafetensorsHeader header = io::read_safetensors_header(source);
    for (const io::SafetensorsEntry& entry : header.entries) io::read_tensor(source, entry.stored);
  } catch (const lamina::Error&) {
    return 0;
  }
  if (source.remaining() != 0) std::abort();
  return 0;
}
