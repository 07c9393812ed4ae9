#include <lamina/tensor/io/atomic_file.h>
#include <lamina/tensor/io/files.h>
#include <lamina/tensor/io/input_file.h>
#include <lamina/tensor/io/safetensors_header.h>
#include <lamina/tensor/io/saved_values.h>

namespace lamina {

using namespace internal::io;
using internal::Metadata;
using internal::NamedTensors;

internal::FileContents internal::read_safetensors(const std::string& path, const LoadOptions& options) {
  return file_call("load_safetensors", path, [&] {
    InputFile file(path);
    const SafetensorsHeader header = read_safetensors_header(file);
    MemoryBudget budget(options.max_bytes);
    for (const SafetensorsEntry& entry : header.entries) budget.reserve(entry.stored);
    NamedTensors tensors;
    for (const SafetensorsEntry& entry : header.entries) {
      tensors[entry.name] = about_entry(entry.name, [&] { return read_tensor(file, entry.stored); });
    }
    return FileContents{std::move(tensors), header.metadata};
  });
}

NamedTensors load_safetensors(const std::string& path, const LoadOptions& options) {
  return internal::read_safetensors(path, options).tensors;
}

Metadata load_safetensors_metadata(const std::string& path) {
  return file_call("load_safetensors_metadata", path, [&] {
    InputFile file(path);
    Metadata metadata = read_safetensors_header(file).metadata;
    metadata.erase(internal::kFieldsName);
    return metadata;
  });
}

void save_safetensors(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  file_call("save_safetensors", path, [&] {
    const NamedTensors values = plain_values(tensors);
    const SafetensorsHeader header = lay_out_safetensors(values, metadata);
    AtomicFile file(path);
    file.write(to_bytes(header));
    for (const SafetensorsEntry& entry : header.entries) file.write(RowMajorBytes(values.at(entry.name)).view());
    file.commit();
  });
}

}  // namespace lamina
