// Groups over MPI. It works on host memory, so each call waits, and copies where the device's memory is not the host's.
#include <cubist/mpi.hpp>

#include <climits>
#include <map>

#include "collectives/engine.hpp"
#include "runtime/queue_state.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

void check(int result, std::string_view action) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  fail<DeviceError>("MPI could not {}: {}", action, text.data());
}

bool is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

void check_running() {
  if (!is_running()) fail("a group over MPI works only between MPI_Init and MPI_Finalize");
}

int count_of(const AnyBuffer& buffer) {
  if (buffer.size() > INT_MAX) fail("MPI moves at most {} elements for a member, not {}", INT_MAX, buffer.size());
  return static_cast<int>(buffer.size());
}

/// One that only has the elements' size.
MPI_Datatype carrier_of(const AnyBuffer& buffer) {
  const std::array carriers{MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T, MPI_C_DOUBLE_COMPLEX};
  return carriers[std::countr_zero(element_bytes(buffer.type()))];
}

/// A buffer's bytes, where MPI can reach them.
class HostBytes {
public:
  enum Use : std::uint8_t { Read, Overwritten };

  HostBytes(const Queue& queue, const AnyBuffer& buffer, Use use) : queue_(queue), buffer_(buffer.bytes()) {
    // The `check` device must see each write, to know what is initialised.
    const detail::QueueState& state = queue.state();
    if (queue.device().properties().features.host_memory && !state.device.driver->retraces()) {
      const detail::Submission after_other_queues(*state.timeline, {{&buffer.memory(), use == Overwritten}});
      data_ = buffer_.native();
      return;
    }
    staged_ = std::make_unique_for_overwrite<std::byte[]>(buffer_.size());
    data_ = staged_.get();
    if (use == Read) queue.read(buffer_, std::span(data_, buffer_.size()));
  }

  void* data() const { return data_; }
  void write_back() const {
    if (staged_) queue_.write(buffer_, std::span(data_, buffer_.size()));
  }

private:
  Queue queue_;
  Buffer<std::byte> buffer_;
  std::unique_ptr<std::byte[]> staged_;
  std::byte* data_ = nullptr;
};

class MpiEngine final : public collectives::Engine {
public:
  MpiEngine(const Queue& queue, MPI_Comm communicator) : queue_(queue) {
    check_running();
    check(MPI_Comm_dup(communicator, &communicator_), "form a group");
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(communicator_, &rank);
    MPI_Comm_size(communicator_, &size);
  }
  MpiEngine(const MpiEngine&) = delete;
  MpiEngine& operator=(const MpiEngine&) = delete;
  ~MpiEngine() override {
    if (is_running()) MPI_Comm_free(&communicator_);
  }

  MPI_Comm communicator() const { return communicator_; }
  bool combines(DType type) const override { return types_.contains(type); }

  void reduce(const AnyBuffer& in, const AnyBuffer& out, Combine combine, bool scatters) override {
    check_running();
    const int count = count_of(out);
    const HostBytes from(queue_, in, HostBytes::Read);
    const HostBytes to(queue_, out, HostBytes::Overwritten);
    const std::array operators{MPI_SUM, MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    check((scatters ? MPI_Reduce_scatter_block : MPI_Allreduce)(from.data() == to.data() ? MPI_IN_PLACE : from.data(),
                                                                to.data(), count, types_.at(in.type()),
                                                                operators[std::to_underlying(combine)], communicator_),
          "reduce");
    to.write_back();
  }

  void all_gather(const AnyBuffer& in, const AnyBuffer& out) override {
    check_running();
    const int count = count_of(in);
    const HostBytes from(queue_, in, HostBytes::Read);
    const HostBytes to(queue_, out, HostBytes::Overwritten);
    check(MPI_Allgather(from.data(), count, carrier_of(in), to.data(), count, carrier_of(in), communicator_), "gather");
    to.write_back();
  }

  void broadcast(const AnyBuffer& buffer, int root) override {
    check_running();
    const int count = count_of(buffer);
    const HostBytes bytes(queue_, buffer, root == rank ? HostBytes::Read : HostBytes::Overwritten);
    check(MPI_Bcast(bytes.data(), count, carrier_of(buffer), root, communicator_), "broadcast");
    if (root != rank) bytes.write_back();
  }

  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    check_running();
    // Nothing may throw while a request is open.
    std::vector<HostBytes> bytes;
    for (const auto& [transfers, use] : {std::pair(receives, HostBytes::Overwritten), {sends, HostBytes::Read}}) {
      for (const Transfer& transfer : transfers) {
        count_of(transfer.buffer);
        bytes.emplace_back(queue_, transfer.buffer, use);
      }
    }
    std::vector<MPI_Request> requests(bytes.size(), MPI_REQUEST_NULL);
    std::vector<int> results(bytes.size());
    std::vector<MPI_Status> statuses(bytes.size());
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      const bool is_receive = i < receives.size();
      const auto& [buffer, peer] = is_receive ? receives[i] : sends[i - receives.size()];
      const auto start = [&](auto call) {
        return call(bytes[i].data(), count_of(buffer), carrier_of(buffer), peer, 0, communicator_, &requests[i]);
      };
      results[i] = is_receive ? start(MPI_Irecv) : start(MPI_Isend);
    }
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      if (results[i] == MPI_SUCCESS) results[i] = MPI_Wait(&requests[i], &statuses[i]);
    }
    for (const int result : results) check(result, "exchange");
    for (std::size_t i = 0; i < receives.size(); ++i) {
      const auto& [buffer, peer] = receives[i];
      int count = 0;
      MPI_Get_count(&statuses[i], carrier_of(buffer), &count);
      if (count != count_of(buffer)) fail<DeviceError>("member {} sent fewer than {} elements", peer, buffer.size());
      bytes[i].write_back();
    }
  }

private:
  const std::map<DType, MPI_Datatype> types_{{DType::I32, MPI_INT32_T}, {DType::U32, MPI_UINT32_T},
                                             {DType::I64, MPI_INT64_T}, {DType::U64, MPI_UINT64_T},
                                             {DType::F32, MPI_FLOAT},   {DType::F64, MPI_DOUBLE}};
  Queue queue_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
};

}  // namespace

Group mpi_group(const Queue& queue, MPI_Comm communicator) {
  return {queue, std::make_shared<MpiEngine>(queue, communicator)};
}

Group nccl_group(const Queue& queue, MPI_Comm communicator) {
  const MpiEngine members(queue, communicator);
  // If one member lacks NCCL, the others must hear of it rather than wait for that one.
  NcclId id;
  std::string problem;
  try {
    id = NcclId::create();
  } catch (const DeviceError& error) {
    problem = error.what();
  }
  int ready = problem.empty() ? 1 : 0;
  check(MPI_Allreduce(MPI_IN_PLACE, &ready, 1, MPI_INT, MPI_MIN, members.communicator()), "form a group");
  if (ready == 0) fail<DeviceError>("{}", problem.empty() ? "another member cannot load NCCL" : problem);
  check(MPI_Bcast(id.bytes.data(), sizeof id.bytes, MPI_CHAR, 0, members.communicator()), "form a group");
  return Group::nccl(queue, id, members.rank, members.size);
}

}  // namespace cubist
