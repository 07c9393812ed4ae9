#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/distributed/agreement.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace lamina::internal {
namespace {

std::atomic<int64_t> latest_agreement = 0;

/// FNV-1a, since the standard library's and Abseil's hashes may differ between processes.
int64_t fingerprint_of(const std::string& text) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return static_cast<int64_t>(hash);
}

Intent intent_of(int rank, MPI_Comm handle, std::string own_text) {
  int length = static_cast<int>(own_text.size());
  check_mpi(MPI_Bcast(&length, 1, MPI_INT, rank, handle));
  own_text.resize(length);
  check_mpi(MPI_Bcast(own_text.data(), length, MPI_CHAR, rank, handle));
  Intent intent = absl::StrSplit(own_text, '\n');
  return intent;
}

[[noreturn]] void fail_disagreement(const mpi::Communicator& communicator, const std::string& text) {
  const int64_t own = fingerprint_of(text);
  std::vector<int64_t> all(communicator.size());
  check_mpi(MPI_Allgather(&own, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, communicator.handle()));
  const auto other = static_cast<int>(std::ranges::find_if(all, [&](int64_t x) { return x != all[0]; }) - all.begin());
  const Intent first = intent_of(0, communicator.handle(), text);
  const Intent second = intent_of(other, communicator.handle(), text);
  const auto [in_first, in_second] = std::ranges::mismatch(first, second);
  fail(Cause::kFailedPrecondition, "rank 0 has ", in_first == first.end() ? "nothing more" : *in_first, ", but rank ",
       other, " has ", in_second == second.end() ? "nothing more" : *in_second,
       ". All ranks must make the same calls on trees of the same shapes, and differentiate through the same ones.");
}

}  // namespace

int64_t agree(const mpi::Communicator& communicator, const Intent& intent) {
  if (communicator.size() == 1) return ++latest_agreement;
  const std::string text = absl::StrJoin(intent, "\n");
  const int64_t own = fingerprint_of(text);
  // The greatest complement is that of the least fingerprint, so one reduction finds both ends.
  std::array<int64_t, 3> greatest = {own, ~own, latest_agreement + 1};
  check_mpi(MPI_Allreduce(MPI_IN_PLACE, greatest.data(), greatest.size(), MPI_INT64_T, MPI_MAX, communicator.handle()));
  if (greatest[0] != ~greatest[1]) fail_disagreement(communicator, text);
  return latest_agreement = greatest[2];
}

void check_together(const mpi::Communicator& communicator, absl::FunctionRef<void()> checks) {
  try {
    checks();
  } catch (const Error& error) {
    agree(communicator, {absl::StrCat("the error \"", error.what(), "\"")});
    throw;
  }
}

}  // namespace lamina::internal
