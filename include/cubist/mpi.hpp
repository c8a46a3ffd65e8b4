// Groups whose members are MPI ranks. Link `cubist::mpi`. Every rank of the communicator calls the same function.
#pragma once

#include <mpi.h>

#include <cubist/group.hpp>

namespace cubist {

/// A group that moves data by MPI, for queues on any device. It works on its own copy of the communicator.
Group mpi_group(const Queue& queue, MPI_Comm communicator = MPI_COMM_WORLD);
/// A group that moves data by NCCL, for queues on a CUDA device each. MPI only introduces the members.
Group nccl_group(const Queue& queue, MPI_Comm communicator = MPI_COMM_WORLD);

}  // namespace cubist
