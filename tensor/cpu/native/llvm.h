#pragma once

#include <lamina/tensor/backend/native.h>

#include <memory>
#include <string>

// All that lamina asks of LLVM. The library is opened at first use, so other programs need not have it.
namespace lamina::internal::backend::llvm {

/// With no `vector_bytes` yet.
Processor host_processor();

enum class Output : uint8_t { kAssembly, kObject };

/// `module` is in LLVM's language.
std::string compile(const std::string& module, const Processor& processor, Output output);

/// Compiles a module into this process, and gives the address of one of its functions. The code is unloaded with the
/// last copy of the pointer.
std::shared_ptr<void> load(const std::string& module, const std::string& function, const Processor& processor);

}  // namespace lamina::internal::backend::llvm
