#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/substitute.h>
#include <dlfcn.h>
#include <lamina/tensor/backend/native.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/atomic_file.h>
#include <lamina/transforms/compiler/codegen/standalone.h>
#include <lamina/transforms/export_c.h>
#include <lamina/transforms/staged_program.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

namespace lamina::internal {
namespace {

/// The keywords of C and C++, and the names that the header uses.
constexpr const char* kTakenNames =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue decltype default delete do double "
    "dynamic_cast else enum explicit export extern false float for friend goto if inline int long main mutable "
    "namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast "
    "requires restrict return short signed sizeof static static_assert static_cast std struct switch template this "
    "thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile while xor "
    "xor_eq linux unix";

void check_function_name(const std::string& name) {
  const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (name.empty() || !absl::ascii_isalpha(name[0]) || !std::ranges::all_of(name, is_word)) {
    fail("the last part of the path, \"", absl::CHexEscape(name),
         "\", names the function. It must be a letter and then letters, ",
         "digits and underscores, with no extension.");
  }
  const std::set<std::string> taken = absl::StrSplit(kTakenNames, ' ');
  // A function named `exp` would take the place of the one that it calls.
  const std::unique_ptr<void, int (*)(void*)> c_library(dlopen("libm.so.6", RTLD_NOW), dlclose);
  if (taken.contains(name) || name.ends_with("_t") || dlsym(c_library.get(), name.c_str()) != nullptr)
    fail("\"", name, "\" is a keyword, or a name of the C library. Choose another for the function.");
}

std::string c_type(DType dtype) {
  if (is_half(dtype)) return "uint16_t";  // Its bits, since C has no such type.
  if (is_inexact(dtype)) return real_dtype(dtype) == kFloat32 ? "float" : "double";
  return dtype == kBool ? "bool" : to_string(dtype) + "_t";
}

/// Text that stays text, in a string or in a comment.
std::string escaped(const std::string& text) {
  return absl::StrReplaceAll(absl::CEscape(text), {{"?", "\\?"}, {"*", "\\052"}});
}

constexpr const char* kHeader = R"(/* Made by lamina, for the processor $2. Link $0.o and -lm. */
#ifndef LAMINA_EXPORTED_$0
#define LAMINA_EXPORTED_$0

#include <stdbool.h>
#include <stdint.h>

#define $1_WORKSPACE_BYTES $3

#ifdef __cplusplus
extern "C" {
#endif

/* Gives 0, or a status for $0_error. Arrays are in row-major order, and none that is written may overlap another.
   The workspace must be aligned to 8 bytes, or better 64, and serve one call at a time. */
int $0(
$4    void* workspace);

static inline const char* $0_error(int status) {
  switch (status) {
$5    default: return "";
  }
}

#ifdef __cplusplus
}
#endif

#endif
)";

std::string header_text(const StagedProgram& staged, const backend::Routine& routine, const std::string& name,
                        const std::string& processor, int64_t workspace_bytes) {
  const size_t inputs = staged.program->graph().inputs.size();
  std::string parameters;
  for (size_t i = 0; const auto& [role, type] : staged.tensors()) {
    const std::string declaration = i < inputs ? absl::StrCat("const ", c_type(type.dtype), "* in", i)
                                               : absl::StrCat(c_type(type.dtype), "* out", i - inputs);
    absl::StrAppend(&parameters, "    ", declaration, ", /* ", escaped(role), ": ", to_string(type.shape), " */\n");
    ++i;
  }
  std::string failures;
  for (int status = 1; const std::string& message : routine.failures)
    absl::StrAppend(&failures, "    case ", status++, ": return \"", escaped(message), "\";\n");
  // C has no empty arrays.
  const int64_t least_bytes = std::max<int64_t>(workspace_bytes, sizeof(double));
  return absl::Substitute(kHeader, name, absl::AsciiStrToUpper(name), processor, least_bytes, parameters, failures);
}

}  // namespace

void export_program(const StagedProgram& staged, const std::string& path, const ExportCOptions& options) {
  const Call call("export_c");
  const std::string name = std::filesystem::path(path).filename();
  check_function_name(name);
  const backend::Processor processor = backend::processor_named(options.cpu);
  const backend::Routine routine = codegen::standalone_routine(staged.without_draws(), processor);
  const auto [bytes, workspace_bytes] = backend::object_file_of(routine, processor, name);
  io::AtomicFile object(path + ".o");
  io::AtomicFile header(path + ".h");
  object.write(bytes);
  header.write(header_text(staged, routine, name, processor.name, workspace_bytes));
  object.commit();
  header.commit();
}

}  // namespace lamina::internal
