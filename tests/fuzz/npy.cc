// Any bytes must give a tensor that uses them all, or an `Error`.
#include <lamina/tensor/io/npy_header.h>

#include <cstdlib>

#include "memory_source.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace io = lamina::internal::io;
  lamina::test::MemorySource source(std::as_bytes(std::span(data, size)));
  try {
    io::read_tensor(source, io::read_npy_header(source));
  } catch (const lamina::Error&) {
    return 0;
  }
  if (source.remaining() != 0) std::abort();
  return 0;
}
