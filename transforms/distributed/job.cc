#include <absl/strings/str_cat.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/transforms/distributed/agreement.h>
#include <lamina/transforms/distributed/collectives.h>
#include <lamina/transforms/distributed/job.h>

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>

namespace lamina {

using namespace internal;

namespace {

constexpr const char* kRunName = "mpi::run";

void report(const std::string& message) {
  // One write keeps the ranks' lines apart.
  std::cerr << absl::StrCat("rank ", mpi::Communicator().rank(), ": ", message, "\n");
}

int status_of(absl::FunctionRef<int()> body, const mpi::Communicator& communicator) {
  try {
    set_rng_state(mpi::broadcast(get_rng_state(), 0, communicator));
    if (const int status = body(); status != EXIT_SUCCESS) return status;
    const Call call(kRunName);
    agree(communicator, {"reached the end of mpi::run"});
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    report(error.what());
  } catch (...) {
    report("threw something that is not a std::exception.");
  }
  return EXIT_FAILURE;
}

void abort_job(int status) {
  report(absl::StrCat("ends the job with status ", status, "."));
  // MPI_Abort flushes nothing.
  std::cout.flush();
  std::fflush(nullptr);
  MPI_Abort(MPI_COMM_WORLD, status);
}

}  // namespace

int mpi::run(absl::FunctionRef<int()> body, const Communicator& communicator) {
  const bool owns_mpi = mpi_needs_starting();
  if (owns_mpi) {
    const Call call(kRunName);
    int granted = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted));
  }
  const int status = status_of(body, communicator);
  if (status != EXIT_SUCCESS && Communicator().size() > 1) abort_job(status);
  if (owns_mpi) MPI_Finalize();
  return status;
}

}  // namespace lamina
