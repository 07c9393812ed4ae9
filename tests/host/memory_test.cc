// lamina inside a program that is short of memory.
#include "host/own_process.h"

namespace lamina::test {
namespace {

Tensor unwritten(double megabytes) { return Buffer({static_cast<int64_t>(megabytes * (1 << 18))}, kFloat32).view(); }

void fill_memory_and_free_it() {
  Tensors held;
  for (const double megabytes : {16, 1}) {
    for (auto next = try_call(unwritten, megabytes); next.ok(); next = try_call(unwritten, megabytes))
      held.push_back(*next);
  }
  EXPECT_GT(held.size(), 30);
}

bool solves_right() { return linalg::solve(2 * eye(200), ones({200})) == full({200}, 0.5); }

void use_what_was_freed() {
  limit_address_space(700);
  fill_memory_and_free_it();
  EXPECT_EQ(std::string(600 << 20, 'x').back(), 'x');
  EXPECT_TRUE(solves_right());
}

TEST(ShortOfMemory, WhatTensorsFreedServesTheHostAndOpenBlas) { EXPECT_IN_OWN_PROCESS(use_what_was_freed()); }

TEST(ShortOfMemory, NoRoomForOpenBlasIsAnError) {
  EXPECT_IN_OWN_PROCESS(limit_address_space(60); EXPECT_ERROR(solves_right(), "out of memory");
                        limit_address_space(200); EXPECT_TRUE(solves_right()));
}

void ask_for_many_threads(uint64_t megabytes) {
  limit_address_space(megabytes);
  set_num_threads(256);
  EXPECT_TRUE(holds(sum(ones({400'000}) * 2), {}, {800'000}));
  if (megabytes > 150) {
    EXPECT_TRUE(multiplies_right());
  }
}

TEST(ShortOfMemory, ThreadsThatCannotStartAreDoneWithout) {
  for (const uint64_t megabytes : {6, 180, 1000}) {
    EXPECT_IN_OWN_PROCESS(ask_for_many_threads(megabytes));
  }
}

TEST(Cache, StaysInProportionToThePeak) {
  empty_cache();
  const size_t peak = peak_bytes_of([] {
    for (double megabytes = 1; megabytes < 200; megabytes *= 1.19) unwritten(megabytes);
  });
  EXPECT_LT(memory_stats().cached_bytes, 2 * peak);
  EXPECT_GT(memory_stats().cached_bytes, peak / 2);
}

}  // namespace
}  // namespace lamina::test
