#include <lamina/tensor/io/files.h>
#include <lamina/tensor/io/npy_header.h>
#include <lamina/tensor/io/saved_values.h>
#include <lamina/tensor/io/zip_archive.h>

#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/formats.h>
#include <lamina/tensor/io/selection.h>
#include <deque>

namespace lamina {
namespace {

using namespace internal::io;
using internal::NamedTensors;

constexpr std::string_view kSuffix = ".npy";

std::map<std::string, ZipMember> members_by_array_name(const ZipReader& archive) {
  std::map<std::string, ZipMember> members;
  for (const ZipMember& member : archive.members()) {
    std::string name = member.name;
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (!members.emplace(name, member).second) fail_corrupt("two entries are named ", in_quotes(name), ".");
  }
  return members;
}

StoredTensor peek_at_array(const ZipReader& archive, const ZipMember& member) {
  ZipSource source(archive, member);
  return read_npy_header(source);
}

/// An archive can hold other files beside its arrays, such as a note.
bool is_array(const ZipReader& archive, const ZipMember& member) {
  ZipSource source(archive, member);
  return member.name.ends_with(kSuffix) ||
         source.read_text(std::min<uint64_t>(member.size, kNpyMagic.size())) == kNpyMagic;
}

Tensor read_array(const ZipReader& archive, const ZipMember& member, const LoadOptions& options) {
  ZipSource source(archive, member);
  const StoredTensor stored = read_npy_header(source);
  if (stored.type == nullptr) fail_corrupt("it changed while it was being read.");
  Tensor x = read_tensor(source, stored, options);
  source.finish();
  return x;
}

}  // namespace

NamedTensors internal::read_npz(const std::string& path, const LoadOptions& options) {
  return reading_call("load_npz", path, Format::kNpz, [&] {
    const ZipReader archive(path);
    auto members = members_by_array_name(archive);
    const EntrySelection selection(options, [&](const std::string& name) { return members.contains(name); });
    std::erase_if(members,
                  [&](const auto& entry) { return entry.first != kFieldsName && !selection.must_read(entry.first); });
    MemoryBudget budget(options);
    for (const auto& entry : members) {
      about_entry(entry.first, [&] {
        if (!is_array(archive, entry.second))
          fail("it is not an array. To leave it out, list the others in the option `names`.");
        budget.reserve(peek_at_array(archive, entry.second));
      });
    }
    NamedTensors tensors;
    for (const auto& entry : members) {
      tensors[entry.first] = about_entry(entry.first, [&] { return read_array(archive, entry.second, options); });
    }
    return selection.named_as_asked(std::move(tensors));
  });
}

internal::Listing list_npz(const std::string& path) {
  return reading_call("list_npz", path, Format::kNpz, [&] {
    const ZipReader archive(path);
    internal::Listing listing;
    for (const auto& entry : members_by_array_name(archive)) {
      if (entry.first == internal::kFieldsName) continue;
      listing[entry.first] = about_entry(entry.first, [&] {
        return is_array(archive, entry.second) ? peek_at_array(archive, entry.second).as_entry()
                                               : FileEntry{{}, std::nullopt, ""};
      });
    }
    check_not_of_another_format(path, Format::kNpz);
    return listing;
  });
}

NamedTensors load_npz(const std::string& path, const LoadOptions& options) {
  NamedTensors tensors = internal::read_npz(path, options);
  tensors.erase(internal::kFieldsName);
  return tensors;
}

void save_npz(const std::string& path, const NamedTensors& tensors) {
  file_call("save_npz", path, [&] {
    const NamedTensors values = plain_values(tensors);
    std::deque<NpyBytes> arrays;  // The archive points into these, so they must not move.
    ZipWriter archive(path);
    for (const auto& entry : values) {
      about_entry(entry.first, [&] {
        arrays.emplace_back(entry.second);
        archive.add(entry.first + std::string(kSuffix), {arrays.back().header, arrays.back().elements.view()});
      });
    }
    archive.commit();
  });
}

}  // namespace lamina
