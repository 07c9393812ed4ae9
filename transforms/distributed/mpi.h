#pragma once

// The public interface of lamina::mpi. See docs/guide/mpi.md.
#include <lamina/transforms/distributed/collectives.h>
#include <lamina/transforms/distributed/communicator.h>
#include <lamina/transforms/distributed/data_parallel.h>
#include <lamina/transforms/distributed/job.h>
#include <lamina/transforms/distributed/privacy_ranks.h>
