#pragma once

#include <cstdint>
#include <mutex>

namespace lamina::internal {

/// What all threads share. A thread that holds the mutex of one may take only those listed after it.
enum class SharedState : uint8_t { kSchemas, kPlans, kMachineCode, kLeases, kGenerator, kMemory };

/// `fork` takes all of these first, so a child never finds one locked by a thread that it does not have. For the same
/// reason, shared state that is made on first use is made under its mutex.
std::mutex& mutex_of(SharedState state);

}  // namespace lamina::internal
