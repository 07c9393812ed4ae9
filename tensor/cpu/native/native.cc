#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/tensor/backend/copy.h>
#include <lamina/tensor/backend/native.h>
#include <lamina/tensor/backend/parallel.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/cpu/native/llvm.h>
#include <lamina/tensor/cpu/native/module_text.h>

#include <atomic>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace lamina::internal::backend {
namespace {

Tensor packed_constants(const Routine& routine) {
  Tensor all = filled({routine.constant_bytes}, 0, kUInt8);
  for (const auto& [offset, value] : routine.constants) {
    std::memcpy(dense(all).bytes() + offset, dense(backend::contiguous(value)).bytes(),
                value.numel() * element_size(value.dtype()));
  }
  return all;
}

// clang's check of a function's type reads a mark that generated functions lack.
__attribute__((no_sanitize("undefined"))) int call_generated(Frame::Function function, const Frame* frame,
                                                             int64_t part) {
  return function(frame, part);
}

int run_parts(Frame::Function function, const Frame* frame, int64_t parts) {
  std::atomic<int> status = 0;
  run_on_threads(parts, parts, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      if (const int own = call_generated(function, frame, part); own != 0) status = own;
    }
  });
  return status;
}

class LoadedCode final : public NativeCode {
 public:
  LoadedCode(const Routine& routine, const Processor& processor) : constants_(packed_constants(routine)) {
    const auto [text, bytes] = module_text(routine, processor.vector_bytes, /*stands_alone=*/false);
    entry_ = llvm::load(text, "routine.0", processor);
    workspace_bytes_ = bytes;
  }

  int64_t workspace_bytes() const override { return workspace_bytes_; }

  int run(void* const* arguments, std::byte* workspace) const noexcept override {
    const Frame frame{arguments, workspace, dense(constants_).bytes(), run_parts};
    return call_generated(reinterpret_cast<Frame::Function>(entry_.get()), &frame, 0);
  }

 private:
  Tensor constants_;
  std::shared_ptr<void> entry_;
  int64_t workspace_bytes_;
};

/// The constants, and a C function that fills a `Frame` and calls the routine.
std::string c_function_text(const Routine& routine, const std::string& name) {
  const Tensor constants = packed_constants(routine);
  std::string text = absl::StrCat("@routine.constants = private constant [", constants.numel(), " x i8] c\"");
  for (const uint8_t byte : std::span(dense(constants).data<uint8_t>(), constants.numel()))
    absl::StrAppend(&text, "\\", absl::Hex(byte, absl::kZeroPad2));
  absl::StrAppend(&text, "\", align 64\ndefine i32 @", name, "(");
  for (int i = 0; i < routine.arguments; ++i) absl::StrAppend(&text, "ptr %a", i, ", ");
  absl::StrAppend(&text, "ptr %workspace) #0 {\n %frame = alloca ptr, i64 3\n %arguments = alloca ptr, i64 ",
                  routine.arguments, "\n");
  const auto put = [&](const char* list, int index, const std::string& value) {
    absl::StrAppend(&text, " ", list, index, " = getelementptr ptr, ptr ", list, ", i64 ", index, "\n store ptr ",
                    value, ", ptr ", list, index, "\n");
  };
  for (int i = 0; i < routine.arguments; ++i) put("%arguments", i, absl::StrCat("%a", i));
  for (int i = 0; const char* field : {"%arguments", "%workspace", "@routine.constants"}) put("%frame", i++, field);
  return text + " %status = call i32 @routine.0(ptr %frame, i64 0)\n ret i32 %status\n}\n";
}

}  // namespace

Processor processor_named(const std::string& name) {
  if (name == "native") {
    Processor host = llvm::host_processor();
    const auto has = [&](const char* feature) { return host.features.find(feature) != std::string::npos; };
    host.vector_bytes = has("+avx512dq") ? 64 : has("+avx2") ? 32 : 16;
    return host;
  }
  // LLVM ends the process on a name that it does not know.
  const std::map<std::string, int> vector_bytes = {
#ifdef __x86_64__
      {"x86-64", 16},  {"x86-64-v2", 16},      {"x86-64-v3", 32},      {"x86-64-v4", 64},      {"haswell", 32},
      {"skylake", 32}, {"alderlake", 32},      {"znver2", 32},         {"znver3", 32},         {"znver4", 64},
      {"znver5", 64},  {"skylake-avx512", 64}, {"icelake-server", 64}, {"sapphirerapids", 64},
#else
      {"generic", 16},
#endif
  };
  if (const auto found = vector_bytes.find(name); found != vector_bytes.end()) return {name, "", found->second};
  fail("no processor is named \"", name, "\". Choose from native, ",
       absl::StrJoin(vector_bytes, ", ", [](std::string* out, const auto& row) { *out += row.first; }), ".");
}

std::unique_ptr<const NativeCode> load_native(const Routine& routine, const Processor& processor) {
  return std::make_unique<LoadedCode>(routine, processor);
}

std::string assembly_of(const Routine& routine, const Processor& processor) {
  return llvm::compile(module_text(routine, processor.vector_bytes, /*stands_alone=*/false).text, processor,
                       llvm::Output::kAssembly);
}

ObjectFile object_file_of(const Routine& routine, const Processor& processor, const std::string& name) {
  const auto [text, bytes] = module_text(routine, processor.vector_bytes, /*stands_alone=*/true);
  return {llvm::compile(text + c_function_text(routine, name), processor, llvm::Output::kObject), bytes};
}

}  // namespace lamina::internal::backend
