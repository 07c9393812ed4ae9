#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/io/types.h>

#include <map>
#include <string>

// A `std::filesystem::path` can be given as any `path`. Loading widens the narrow dtypes, exactly. Saving is
// atomic: if it fails, the file that was there is left whole.
namespace lamina {

/// The array in a NumPy `.npy` file.
Tensor load_npy(const std::string& path, const LoadOptions& options = {});
void save_npy(const std::string& path, const Tensor& x);

/// The arrays in a NumPy `.npz` archive, compressed or not. Saving does not compress.
std::map<std::string, Tensor> load_npz(const std::string& path, const LoadOptions& options = {});
void save_npz(const std::string& path, const std::map<std::string, Tensor>& tensors);

/// The tensors in a `.safetensors` file, or in all the shards of an index such as model.safetensors.index.json.
std::map<std::string, Tensor> load_safetensors(const std::string& path, const LoadOptions& options = {});
void save_safetensors(const std::string& path, const std::map<std::string, Tensor>& tensors,
                      const std::map<std::string, std::string>& metadata = {});

/// The strings that were saved beside the tensors. Only the header is read.
std::map<std::string, std::string> load_safetensors_metadata(const std::string& path);

/// What the headers say of each entry, whether it can be loaded or not.
std::map<std::string, FileEntry> list_npz(const std::string& path);
std::map<std::string, FileEntry> list_safetensors(const std::string& path);

namespace internal {

/// The name of a saved tree's record of plain fields: an array of bytes in an npz, and metadata in a safetensors file.
/// Only the two functions below show it.
inline constexpr const char* kFieldsName = "__lamina__";

NamedTensors read_npz(const std::string& path, const LoadOptions& options);

struct FileContents {
  NamedTensors tensors;
  Metadata metadata;
};

/// Both from one reading, so that they belong together even if the file is being replaced.
FileContents read_safetensors(const std::string& path, const LoadOptions& options);

}  // namespace internal
}  // namespace lamina
