// Heat spreads over a plate, of which each MPI rank holds a strip: `mpirun -n 4 heat [nccl]`.
#include <print>

#include <cubist/cubist.hpp>
#include <cubist/mpi.hpp>

using namespace cubist;

namespace {

constexpr unsigned width = 512;
constexpr unsigned height = 509;
constexpr int steps = 300;

/// A strip has one more row above and below: its halo, which is a neighbour's row or else the cold edge of the plate.
void diffuse(Slice<const float> now, Slice<float> next) {
  const Index x = absolute_pos(Axis::X);
  const Index i = (absolute_pos(Axis::Y) + 1) * width + x;
  if_ (x > 0 && x < width - 1) {
    next[i] = now[i] + 0.2 * (now[i - 1] + now[i + 1] + now[i - width] + now[i + width] - 4 * now[i]);
  }
}

/// A hot cross, which reaches every strip.
void heat_up(Slice<float> strip, U32 first_row) {
  const Index x = absolute_pos(Axis::X), y = absolute_pos(Axis::Y);
  if_ (x / 16 == 10 || (y + first_row) / 16 == 15)
    strip[(y + 1) * width + x] = select(x % (width - 1) == 0, 0.F, 100.F);
}

/// The `rows` rows from `first` on, at the end. `share` fills a strip's halo.
Buffer<float> simulate(const Queue& q, unsigned first, unsigned rows, const auto& share) {
  Buffer<float> now = q.zeros<float>((rows + 2UL) * width);
  Buffer<float> next = q.zeros<float>(now.size());
  const Grid grid{{width / 256, rows}, 256};
  launch<heat_up>(q, grid, now, first);
  for (int step = 0; step < steps; ++step) {
    share(now);
    launch<diffuse>(q, grid, now, next);
    std::swap(now, next);
  }
  return now.slice(width, now.size() - 2UL * width);
}

bool run(const Group& group) {
  const Queue& q = group.queue();
  const int rank = group.rank();
  const unsigned first = height * rank / group.size();
  const unsigned rows = height * (rank + 1) / group.size() - first;

  const Buffer<float> strip = simulate(q, first, rows, [&](const Buffer<float>& now) {
    const auto row = [&](std::size_t index) { return now.slice(index * width, width); };
    std::vector<Transfer> sends, receives;
    if (rank > 0) {
      sends.push_back({row(1), rank - 1});
      receives.push_back({row(0), rank - 1});
    }
    if (rank + 1 < group.size()) {
      sends.push_back({row(rows), rank + 1});
      receives.push_back({row(rows + 1), rank + 1});
    }
    group.exchange(sends, receives);
  });

  // The strips add up to the plate, which must have the very bits of one that was never cut.
  const Buffer<float> plate = q.zeros<float>(std::size_t{width} * height);
  q.copy(strip, plate.slice(std::size_t{first} * width, strip.size()));
  group.all_reduce(plate, plate);
  group.wait();
  const std::vector<float> field = q.read(plate);
  const bool is_right = field == q.read(simulate(q, 0, height, [](const Buffer<float>&) {}));
  if (rank == 0) {
    std::println("heat on {} ranks of {}: {}, with {} in the middle", group.size(), q.device().name(),
                 is_right ? "right" : "WRONG", field[height / 2 * width + width / 2]);
  }
  return is_right;
}

/// The ranks of one machine take its GPUs in order.
Device own_gpu() {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int index = 0;
  MPI_Comm_rank(machine, &index);
  MPI_Comm_free(&machine);
  return Device::open("cuda:" + std::to_string(index));
}

}  // namespace

int main(int argc, char** argv) {
  int threads = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  try {
    const bool uses_nccl = argc > 1 && std::string_view(argv[1]) == "nccl";
    const bool is_right = run(uses_nccl ? nccl_group(Queue(own_gpu())) : mpi_group(Queue()));
    MPI_Finalize();
    return is_right ? 0 : 1;
  } catch (const std::exception& error) {
    std::println(stderr, "error: {}", error.what());
    return MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
