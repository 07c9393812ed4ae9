#include <lamina/tensor/core/process_mutex.h>
#include <pthread.h>

#include <array>

namespace lamina::internal {
namespace {

constinit std::array<std::mutex, static_cast<size_t>(SharedState::kMemory) + 1> mutexes;

void lock_all() {
  for (std::mutex& mutex : mutexes) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

// Before a fork, the handlers that were added first run last. So no other handler waits for a thread while these
// mutexes are held.
[[gnu::constructor(101)]] void lock_around_forks() { pthread_atfork(lock_all, unlock_all, unlock_all); }

}  // namespace

std::mutex& mutex_of(SharedState state) { return mutexes[static_cast<size_t>(state)]; }

}  // namespace lamina::internal
