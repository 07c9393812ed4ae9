#include <hwy/cache_control.h>
#include <lamina/tensor/core/system_limits.h>
#include <lamina/tensor/cpu/workers.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace lamina::internal::backend {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Lets one thread wait for a condition on atomics. It spins at first, since the next kernel usually follows sooner
/// than a sleeping thread could wake.
class Signal {
 public:
  /// With `yields`, the spinning gives way to any other thread that wants the core.
  void wait(absl::FunctionRef<bool()> is_ready, bool yields) {
    constexpr auto kLongestSpin = 300us;
    constexpr int kSpinsPerLook = 64;
    for (const auto end = Clock::now() + kLongestSpin; Clock::now() < end;) {
      for (int spin = 0; spin < kSpinsPerLook; ++spin) {
        if (is_ready()) return;
        hwy::Pause();
      }
      if (yields) std::this_thread::yield();
    }
    std::unique_lock lock(mutex_);
    is_asleep_ = true;
    changed_.wait(lock, is_ready);
    is_asleep_ = false;
  }

  /// Call this after making the condition true.
  void notify() {
    if (!is_asleep_) return;
    std::unique_lock(mutex_).unlock();
    changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> is_asleep_ = false;
};

/// Keeps count of the time that workers save. When other programs fill the cores, a worker loses its core in the middle
/// of a part, and the caller waits for longer than it would have worked.
class Ledger {
 public:
  bool advises_rest(Clock::time_point now) const { return now < rest_until_; }

  void record(Clock::duration saved, Clock::time_point now) {
    constexpr Clock::duration kMostCredit = 20ms;
    constexpr Clock::duration kMostDebt = 1ms;
    constexpr Clock::duration kLongestRest = 200ms;
    constexpr int kMostRestPerLoss = 32;
    credit_ = std::min(credit_ + saved, kMostCredit);
    if (credit_ == kMostCredit) rest_per_loss_ = 1;
    if (credit_ >= -kMostDebt) return;
    // One hiccup earns a short rest, and losses that keep coming earn longer ones.
    rest_until_ = now + std::min(-credit_ * rest_per_loss_, kLongestRest);
    rest_per_loss_ = std::min(2 * rest_per_loss_, kMostRestPerLoss);
    credit_ = 0s;
  }

 private:
  Clock::duration credit_{};
  int rest_per_loss_ = 1;
  Clock::time_point rest_until_;
};

/// Signals that are sent to the process belong to the host's threads, so a new worker inherits a mask against them.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// Serves one caller at a time. Part 0 is the caller's and part i is worker i's, which keeps its data in one core's
/// cache from kernel to kernel. Whoever finishes first takes the parts that are left.
class Pool {
 public:
  /// False, with nothing run, if the workers are not to be had just now.
  bool try_run(int parts, bool is_long, absl::FunctionRef<void(int)> run) {
    const std::unique_lock lock(caller_, std::try_to_lock);
    if (!lock || (!is_long && ledger_.advises_rest(Clock::now()))) return false;
    start_workers(parts - 1);
    const auto start = Clock::now();
    run_ = &run;
    parts_ = parts;
    unfinished_ = parts - 1;
    for (int part = 1; part < parts; ++part) {
      seats_[part].is_open = true;
      seats_[part].opened.notify();
    }
    const auto handed_out = Clock::now();
    run(0);
    const int own = 1 + take_open_parts(1);
    const auto worked = Clock::now() - handed_out;
    finished_.wait([&] { return unfinished_ == 0; }, /*yields=*/false);
    const auto end = Clock::now();
    ledger_.record(worked * parts / own - (end - start), end);
    return true;
  }

 private:
  struct alignas(64) Seat {
    std::atomic<bool> is_open = false;
    Signal opened;
  };

  void start_workers(int wanted) {
    if (workers_ >= std::min(wanted, most_workers_)) return;
    const SignalsBlocked blocked;
    try {
      for (; workers_ < std::min(wanted, most_workers_); ++workers_)
        std::thread(&Pool::work, this, workers_ + 1).detach();
    } catch (const std::exception&) {
      // There is no room for another thread now, and there may be at the next call.
      return;
    }
  }

  [[noreturn]] void work(int own) {
    pthread_setname_np(pthread_self(), "lamina");
    while (true) {
      seats_[own].opened.wait([&] { return seats_[own].is_open.load(); }, /*yields=*/true);
      take_open_parts(own);
    }
  }

  /// Goes round the parts from `first`, and gives the number that it ran. A part that is open belongs to the job that
  /// is running, which cannot end before it, so a worker that comes late touches nothing else.
  int take_open_parts(int first) {
    int taken = 0;
    for (int step = 0, parts = parts_; step < parts; ++step) {
      const int part = (first + step) % parts;
      if (!seats_[part].is_open || !seats_[part].is_open.exchange(false)) continue;
      (*run_)(part);
      ++taken;
      if (--unfinished_ == 0) finished_.notify();
    }
    return taken;
  }

  std::mutex caller_;
  Ledger ledger_;
  int workers_ = 0;
  int most_workers_ = std::max(allowed_cores() - 1, 1);  // More threads than cores gain nothing.

  const absl::FunctionRef<void(int)>* run_ = nullptr;
  std::atomic<int> parts_ = 0;
  std::atomic<int> unfinished_ = 0;
  Signal finished_;
  std::array<Seat, kMaxThreads> seats_;
};

// The pool is never destroyed, so that kernels work while static objects are.
alignas(Pool) constinit std::array<std::byte, sizeof(Pool)> pool_memory{};
constinit std::atomic<bool> pool_is_claimed = false;
constinit std::atomic<Pool*> ready_pool = nullptr;

/// Null while another thread is making it.
Pool* pool() {
  if (ready_pool == nullptr && !pool_is_claimed.exchange(true)) ready_pool = new (pool_memory.data()) Pool;
  return ready_pool;
}

/// A forked child has none of the workers, so it starts a pool of its own.
[[gnu::constructor]] void forget_workers_in_children() {
  pthread_atfork(nullptr, nullptr, [] {
    ready_pool = nullptr;
    pool_is_claimed = false;
  });
}

}  // namespace

void share_with_workers(int parts, bool is_long, absl::FunctionRef<void(int)> run) {
  for (int first = 0; first < parts; ++first) {
    Pool* workers = parts - first > 1 ? pool() : nullptr;
    if (workers != nullptr && workers->try_run(parts - first, is_long, [&](int part) { run(first + part); })) return;
    run(first);
  }
}

}  // namespace lamina::internal::backend
