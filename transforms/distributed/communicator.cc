#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/distributed/communicator.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace lamina {

using namespace internal;

namespace {

bool holds(int (*query)(int*)) {
  int answer = 0;
  check_mpi(query(&answer));
  return answer != 0;
}

/// What `query` says of a communicator, or `alone` in a process that runs without MPI.
int ask(int (*query)(MPI_Comm, int*), MPI_Comm handle, int alone) {
  const Call call("mpi::Communicator");
  if (handle == MPI_COMM_NULL) fail("the communicator is MPI_COMM_NULL.");
  if (mpi_needs_starting()) fail(Cause::kFailedPrecondition, "MPI has not been started. Call this inside mpi::run.");
  if (!holds(MPI_Initialized)) return alone;
  if (holds(MPI_Finalized)) fail(Cause::kFailedPrecondition, "MPI has been finalised, and cannot start again.");
  int joins_two_groups = 0;
  check_mpi(MPI_Comm_test_inter(handle, &joins_two_groups));
  if (joins_two_groups != 0) fail("an intercommunicator cannot be used. Merge it with MPI_Intercomm_merge.");
  int answer = 0;
  check_mpi(query(handle, &answer));
  return answer;
}

}  // namespace

int mpi::Communicator::rank() const { return ask(MPI_Comm_rank, handle_, 0); }

int mpi::Communicator::size() const { return ask(MPI_Comm_size, handle_, 1); }

bool internal::mpi_needs_starting() {
  constexpr std::array kSetByLaunchers = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  return !holds(MPI_Initialized) &&
         std::ranges::any_of(kSetByLaunchers, [](const char* name) { return std::getenv(name) != nullptr; });
}

void internal::check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail(Cause::kFailedPrecondition, "MPI failed with ", std::string_view(text.data(), length), ".");
}

}  // namespace lamina
