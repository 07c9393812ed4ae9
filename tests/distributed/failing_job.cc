// A job in which rank 1 fails, in the way that the argument names, while the others wait for it.
#include <lamina/lamina.h>
#include <lamina/transforms/distributed/mpi.h>

#include <iostream>
#include <stdexcept>
#include <string_view>

namespace {

using namespace lamina;

int work(std::string_view way) {
  if (mpi::Communicator().rank() == 1) {
    if (way == "throw") throw std::runtime_error("the disk is full");
    if (way == "status") return 7;
    if (way == "return") return 0;
  }
  return mpi::all_reduce(ones({})).item<int>() == mpi::Communicator().size() ? 0 : 2;
}

/// Nothing fails here: collectives are refused before and after the program's own MPI, and work during it.
int with_own_mpi() {
  const auto is_refused = [] { return !try_call(work, "").ok(); };
  if (!is_refused()) return 3;
  MPI_Init(nullptr, nullptr);
  if (mpi::run([] { return work(""); }) == 0 && work("") == 0) std::cout << "MPI was left running\n";
  MPI_Finalize();
  return is_refused() ? 0 : 4;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view way = argc > 1 ? argv[1] : "";
  return way == "own_mpi" ? with_own_mpi() : mpi::run([&] { return work(way); });
}
