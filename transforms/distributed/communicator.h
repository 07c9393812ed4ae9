#pragma once

#include <mpi.h>

namespace lamina {
namespace mpi {

/// A group of ranks: by default the whole job. A process that no launcher started is a job of one rank.
class Communicator {
 public:
  Communicator() = default;
  /// Borrows `handle`, which must outlive its uses, including those of any pullback.
  Communicator(MPI_Comm handle) : handle_(handle) {}

  /// For calls of MPI itself.
  MPI_Comm handle() const { return handle_; }
  /// This process's number, from 0 to `size() - 1`.
  int rank() const;
  /// The number of ranks.
  int size() const;

 private:
  MPI_Comm handle_ = MPI_COMM_WORLD;
};

}  // namespace mpi

namespace internal {

/// Whether a launcher such as mpirun started this process, and MPI has not been initialised yet.
bool mpi_needs_starting();

/// Throws unless an MPI call has succeeded. Calls return at all on failure only if the error handler lets them.
void check_mpi(int status);

}  // namespace internal
}  // namespace lamina
