#include <lamina/tensor/core/interpreter.h>
#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/files.h>
#include <lamina/tensor/io/formats.h>
#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/npy_header.h>
#include <lamina/tensor/io/saved_values.h>

namespace lamina {

using namespace internal::io;

Tensor load_npy(const std::string& path, const LoadOptions& options) {
  return reading_call("load_npy", path, Format::kNpy, [&] {
    if (options.names.chosen() || !options.tied.empty()) internal::fail("a .npy file has no named entries.");
    InputFile file(path);
    const StoredTensor stored = read_npy_header(file);
    MemoryBudget(options).reserve(stored);
    return read_tensor(file, stored, options);
  });
}

void save_npy(const std::string& path, const Tensor& x) {
  file_call("save_npy", path, [&] {
    const NpyBytes bytes(internal::plain_value(x));
    AtomicFile file(path);
    file.write(bytes.header);
    file.write(bytes.elements.view());
    file.commit();
  });
}

}  // namespace lamina
