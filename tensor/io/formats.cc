#include <lamina/tensor/io/formats.h>
#include <lamina/tensor/io/input_file.h>

#include <algorithm>
#include <array>
#include <optional>

namespace lamina::internal::io {
namespace {

using namespace std::string_view_literals;

struct FileKind {
  Format format;
  std::string_view start;
  std::string_view nearby;  ///< More that its first bytes must contain, such as the name of an archive's first member.
  const char* description;
};

constexpr const char* kPyTorchPickle =
    "a PyTorch pickle (.pt, .pth or .bin), which lamina never runs. In Python, convert it with "
    "safetensors.torch.save_file(torch.load(path), new_path).";
constexpr const char* kPickle =
    "a Python pickle, as old versions of PyTorch save, which lamina never runs. In Python, load it and save its arrays "
    "as safetensors or npz.";

// The first that matches counts.
constexpr std::array<FileKind, 14> kFileKinds = {{
    {Format::kNpy, "\x93NUMPY", "", "a .npy file. Use load_npy."},
    {Format::kForeign, "PK\3\4", "data.pkl", kPyTorchPickle},
    {Format::kNpz, "PK\3\4", "", "a zip archive. If it is a .npz file, use load_npz."},
    {Format::kForeign, "\x80\2", "", kPickle},
    {Format::kForeign, "\x80\3", "", kPickle},
    {Format::kForeign, "\x80\4", "", kPickle},
    {Format::kForeign, "\x80\5", "", kPickle},
    {Format::kForeign, "GGUF", "", "a GGUF file. Use the model's safetensors weights."},
    {Format::kForeign, "\x89HDF", "", "an HDF5 file. In Python, read it with h5py and save it with numpy.savez."},
    {Format::kForeign, "MATLAB ", "",
     "a MATLAB file. In Python, read it with scipy.io.loadmat and save it with numpy.savez."},
    {Format::kForeign, "\x1f\x8b", "", "compressed with gzip. Run gunzip on it first."},
    {Format::kForeign, "version https://git-lfs", "", "a Git LFS pointer, not the file itself. Run git lfs pull."},
    {Format::kForeign, "<", "html", "a web page, as a failed download leaves. Download the file again."},
    {Format::kJson, "{", "\"", "JSON text. If it is the index of a sharded checkpoint, give it to load_safetensors."},
}};

std::optional<FileKind> kind_of(const std::string& path) {
  constexpr uint64_t kHeadBytes = 320;
  InputFile file(path);
  const std::string head = file.read_text(std::min(file.remaining(), kHeadBytes));
  // This format has no magic string, but the length of a header below 4 GiB and the first brace of that.
  if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) {
    return FileKind{Format::kSafetensors, "", "", "a .safetensors file. Use load_safetensors."};
  }
  const auto* kind = std::ranges::find_if(kFileKinds, [&](const FileKind& k) {
    return head.starts_with(k.start) && head.find(k.nearby) != std::string_view::npos;
  });
  return kind == kFileKinds.end() ? std::nullopt : std::optional(*kind);
}

}  // namespace

std::optional<Format> format_of(const std::string& path) {
  const std::optional<FileKind> kind = kind_of(path);
  return kind ? std::optional(kind->format) : std::nullopt;
}

void check_not_of_another_format(const std::string& path, Format expected) {
  const std::optional<FileKind> kind = kind_of(path);
  if (kind && kind->format != expected) fail("it is ", kind->description);
}

}  // namespace lamina::internal::io
