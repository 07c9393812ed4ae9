#include <dlfcn.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/process_mutex.h>
#include <lamina/tensor/cpu/native/llvm.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace lamina::internal::backend::llvm {
namespace {

#ifdef __x86_64__
constexpr const char* kArchitecture = "X86";
#else
constexpr const char* kArchitecture = "AArch64";
#endif

/// Every object of LLVM's C interface is an opaque pointer.
using Handle = void*;

void* open_library(const char* name, int scope) {
  void* library = dlopen(name, RTLD_NOW | scope);
  if (library == nullptr) {
    fail(Cause::kFailedPrecondition, "cannot load ", name, ", which it needs to make machine code. Install LLVM 19 ",
         "(the package libllvm19), or use compile, which needs no compiler.");
  }
  return library;
}

/// It is used under a mutex, and never destroyed, so that static objects can hold code.
class Llvm {
 public:
  Llvm() : library_(open_library("libLLVM.so.19.1", RTLD_LOCAL)) {
    // Generated code calls the C library's functions, and their vector forms.
    open_library("libm.so.6", RTLD_GLOBAL);
#ifdef __x86_64__
    open_library("libmvec.so.1", RTLD_GLOBAL);
#endif
    for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
      call(std::string("Initialize") + kArchitecture + part);
    triple_ = text(call<char*>("GetDefaultTargetTriple"));
    check(call<Handle>("OrcCreateLLJIT", &linker_, Handle()));
  }

  Processor host() const { return {text(call<char*>("GetHostCPUName")), text(call<char*>("GetHostCPUFeatures")), 0}; }

  std::string compile(const std::string& source, const Processor& processor, Output output) {
    const Handle machine = machine_for(processor);
    const auto context = owned(call<Handle>("ContextCreate"), "ContextDispose");
    Handle module = nullptr;  // It goes with the context.
    char* message = nullptr;
    if (call<int>("ParseIRInContext", context.get(), buffer_of(source), &module, &message) != 0) refuse(text(message));
    call("SetTarget", module, triple_.c_str());
    call("SetModuleDataLayout", module,
         owned(call<Handle>("CreateTargetDataLayout", machine), "DisposeTargetData").get());
    // Routines come with their constants folded, repeats merged and invariants hoisted.
    const auto options = owned(call<Handle>("CreatePassBuilderOptions"), "DisposePassBuilderOptions");
    check(call<Handle>("RunPasses", module, "function(mem2reg)", machine, options.get()));
    Handle file = nullptr;
    if (call<int>("TargetMachineEmitToMemoryBuffer", machine, module, static_cast<int>(output), &message, &file) != 0)
      refuse(text(message));
    const auto owner = owned(file, "DisposeMemoryBuffer");
    return {call<const char*>("GetBufferStart", file), call<size_t>("GetBufferSize", file)};
  }

  /// Gives what `unload` takes, and the function's address.
  std::pair<Handle, void*> load(const std::string& module, const std::string& function, const Processor& processor) {
    const std::string symbol = "lamina." + std::to_string(loads_++);
    const std::string object =
        compile(module + "@" + symbol + " = alias i8, ptr @" + function, processor, Output::kObject);
    const auto tracker =
        call<Handle>("OrcJITDylibCreateResourceTracker", call<Handle>("OrcLLJITGetMainJITDylib", linker_));
    check(call<Handle>("OrcLLJITAddObjectFileWithRT", linker_, tracker, buffer_of(object)));
    void* address = nullptr;
    check(call<Handle>("OrcLLJITLookup", linker_, &address, symbol.c_str()));
    return {tracker, address};
  }

  void unload(Handle tracker) const {
    call("ConsumeError", call<Handle>("OrcResourceTrackerRemove", tracker));
    call("OrcReleaseResourceTracker", tracker);
    const auto session = call<Handle>("OrcLLJITGetExecutionSession", linker_);
    call("OrcSymbolStringPoolClearDeadEntries", call<Handle>("OrcExecutionSessionGetSymbolStringPool", session));
  }

 private:
  template <class Result = void, class... Args>
  Result call(const std::string& name, Args... args) const {
    return reinterpret_cast<Result (*)(Args...)>(dlsym(library_, ("LLVM" + name).c_str()))(args...);
  }

  std::shared_ptr<void> owned(Handle handle, const char* disposer) const {
    return {handle, [=, this](Handle gone) { call(disposer, gone); }};
  }

  std::string text(char* message) const { return static_cast<char*>(owned(message, "DisposeMessage").get()); }

  Handle buffer_of(const std::string& bytes) const {
    return call<Handle>("CreateMemoryBufferWithMemoryRangeCopy", bytes.data(), bytes.size(), "lamina");
  }

  [[noreturn]] static void refuse(const std::string& message) {
    fail(Cause::kFailedPrecondition, "LLVM could not make machine code: ", message);
  }

  void check(Handle error) const {
    if (error != nullptr)
      refuse(static_cast<char*>(owned(call<char*>("GetErrorMessage", error), "DisposeErrorMessage").get()));
  }

  Handle machine_for(const Processor& processor) {
    constexpr int kDefaultEffort = 2;
    constexpr int kPositionIndependent = 2;
    constexpr int kSmallCodeModel = 3;
    Handle& machine = machines_[processor.name + processor.features];
    if (machine != nullptr) return machine;
    Handle target = nullptr;
    char* message = nullptr;
    if (call<int>("GetTargetFromTriple", triple_.c_str(), &target, &message) != 0) refuse(text(message));
    return machine = call<Handle>("CreateTargetMachine", target, triple_.c_str(), processor.name.c_str(),
                                  processor.features.c_str(), kDefaultEffort, kPositionIndependent, kSmallCodeModel);
  }

  void* library_;
  std::string triple_;
  Handle linker_ = nullptr;
  std::map<std::string, Handle> machines_;
  int64_t loads_ = 0;
};

/// Its mutex must be held.
Llvm& instance() {
  static auto* const llvm = new Llvm;
  return *llvm;
}

std::mutex& llvm_mutex() { return mutex_of(SharedState::kMachineCode); }

}  // namespace

Processor host_processor() {
  const std::lock_guard lock(llvm_mutex());
  static const auto* const host = new Processor(instance().host());
  return *host;
}

std::string compile(const std::string& module, const Processor& processor, Output output) {
  const std::lock_guard lock(llvm_mutex());
  return instance().compile(module, processor, output);
}

std::shared_ptr<void> load(const std::string& module, const std::string& function, const Processor& processor) {
  std::unique_lock lock(llvm_mutex());
  const std::pair<Handle, void*> loaded = instance().load(module, function, processor);
  lock.unlock();
  return {loaded.second, [tracker = loaded.first](void* /*address*/) {
            const std::lock_guard again(llvm_mutex());
            instance().unload(tracker);
          }};
}

}  // namespace lamina::internal::backend::llvm
