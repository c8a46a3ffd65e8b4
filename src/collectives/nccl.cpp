// Groups over NCCL, which is loaded at run time and works in the queue's own stream.
#include <algorithm>
#include <thread>

#include "backends/cuda/api.hpp"
#include "collectives/engine.hpp"
#include "runtime/queue_state.hpp"
#include "support/fail.hpp"
#include "support/shared_library.hpp"

namespace cubist {
namespace {

namespace cuda = backends::cuda;
using backends::Address;
using backends::cuda_like::ContextHandle;
using backends::cuda_like::ContextScope;
using Communicator = struct NcclCommunicator*;
using StreamHandle = void*;

enum class Result : int { Success = 0 };
/// In the order of NCCL's numbers for them.
constexpr std::array types{DType::I8,  DType::U8,  DType::I32, DType::U32, DType::I64,
                           DType::U64, DType::F16, DType::F32, DType::F64, DType::BF16};
enum class Type : int { U8 = 1 };
enum class Operator : int { Sum, Product, Max, Min };

struct Nccl {
  Nccl() {
    const char* chosen = std::getenv("CUBIST_NCCL");
    const SharedLibrary library("NCCL", std::array{std::string(chosen ? chosen : "libnccl.so.2")});
    library.bind(error_text, "ncclGetErrorString");
    library.bind(last_error, "ncclGetLastError");
    library.bind(create_id, "ncclGetUniqueId");
    library.bind(join, "ncclCommInitRank");
    library.bind(destroy, "ncclCommDestroy");
    library.bind(abort, "ncclCommAbort");
    library.bind(late_error, "ncclCommGetAsyncError");
    library.bind(all_reduce, "ncclAllReduce");
    library.bind(reduce_scatter, "ncclReduceScatter");
    library.bind(all_gather, "ncclAllGather");
    library.bind(broadcast, "ncclBroadcast");
    library.bind(send, "ncclSend");
    library.bind(receive, "ncclRecv");
    library.bind(begin_batch, "ncclGroupStart");
    library.bind(end_batch, "ncclGroupEnd");
  }

  void check(Result result, std::string_view action) const {
    if (result == Result::Success) return;
    fail<DeviceError>("NCCL could not {}: {}. {}", action, error_text(result), last_error(nullptr));
  }

  const char* (*error_text)(Result);
  const char* (*last_error)(Communicator);
  Result (*create_id)(NcclId*);
  Result (*join)(Communicator*, int size, NcclId, int rank);
  Result (*destroy)(Communicator);
  Result (*abort)(Communicator);
  Result (*late_error)(Communicator, Result*);
  Result (*all_reduce)(Address in, Address out, std::size_t count, Type, Operator, Communicator, StreamHandle);
  Result (*reduce_scatter)(Address in, Address out, std::size_t share, Type, Operator, Communicator, StreamHandle);
  Result (*all_gather)(Address in, Address out, std::size_t share, Type, Communicator, StreamHandle);
  Result (*broadcast)(Address in, Address out, std::size_t count, Type, int root, Communicator, StreamHandle);
  Result (*send)(Address, std::size_t count, Type, int peer, Communicator, StreamHandle);
  Result (*receive)(Address, std::size_t count, Type, int peer, Communicator, StreamHandle);
  Result (*begin_batch)();
  Result (*end_batch)();
};

const Nccl& nccl() {
  static const Nccl library;
  return library;
}

Type nccl_type(DType type) { return static_cast<Type>(std::ranges::find(types, type) - types.begin()); }

Operator operator_of(Combine combine) {
  switch (combine) {
  case Combine::Product: return Operator::Product;
  case Combine::Min: return Operator::Min;
  case Combine::Max: return Operator::Max;
  default: return Operator::Sum;
  }
}

/// NCCL takes its device from the thread's context.
ContextHandle context_of(const Device& device) {
  constexpr std::string_view prefix = "cuda:";
  if (!device.name().starts_with(prefix)) fail("NCCL needs a queue on a CUDA device, not on {}", device.name());
  backends::cuda_like::DeviceHandle handle{};
  ContextHandle context = nullptr;
  cuda::check(cuda::api().device(&handle, std::stoi(device.name().substr(prefix.size()))), "find a device");
  cuda::check(cuda::api().retain_primary_context(&context, handle), "open a device");
  return context;
}

class NcclEngine final : public collectives::Engine {
public:
  NcclEngine(const Queue& queue, const NcclId& id, int member, int members)
      : queue_(queue), stream_(queue.native()), context_(context_of(queue.device())) {
    rank = member;
    size = members;
    const ContextScope scope(cuda::api(), context_);
    nccl().check(nccl().join(&communicator_, size, id, rank), "form a group");
  }
  NcclEngine(const NcclEngine&) = delete;
  NcclEngine& operator=(const NcclEngine&) = delete;
  ~NcclEngine() override {
    if (communicator_) nccl().destroy(communicator_);
  }

  bool combines(DType type) const override { return std::ranges::contains(types, type); }

  void reduce(const AnyBuffer& in, const AnyBuffer& out, Combine combine, bool scatters) override {
    enqueue("reduce", {{&in.memory(), false}, {&out.memory(), true}}, [&] {
      return (scatters ? nccl().reduce_scatter : nccl().all_reduce)(
          address(in), address(out), out.size(), nccl_type(in.type()), operator_of(combine), communicator_, stream_);
    });
  }

  void all_gather(const AnyBuffer& in, const AnyBuffer& out) override {
    enqueue("gather", {{&in.memory(), false}, {&out.memory(), true}}, [&] {
      return nccl().all_gather(address(in), address(out), in.size_bytes(), Type::U8, communicator_, stream_);
    });
  }

  void broadcast(const AnyBuffer& buffer, int root) override {
    enqueue("broadcast", {{&buffer.memory(), root != rank}}, [&] {
      const Address place = address(buffer);
      return nccl().broadcast(place, place, buffer.size_bytes(), Type::U8, root, communicator_, stream_);
    });
  }

  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    std::vector<detail::BufferUse> uses;
    for (const Transfer& transfer : sends) uses.push_back({&transfer.buffer.memory(), false});
    for (const Transfer& transfer : receives) uses.push_back({&transfer.buffer.memory(), true});
    enqueue("exchange", uses, [&] {
      // The end of a batch reports the first failure in it.
      nccl().begin_batch();
      for (const auto& [buffer, peer] : sends) {
        nccl().send(address(buffer), buffer.size_bytes(), Type::U8, peer, communicator_, stream_);
      }
      for (const auto& [buffer, peer] : receives) {
        nccl().receive(address(buffer), buffer.size_bytes(), Type::U8, peer, communicator_, stream_);
      }
      return nccl().end_batch();
    });
  }

  void watch() override {
    const Event end = queue_.record();
    for (check_health(); !end.ready(); check_health()) std::this_thread::yield();
    check_health();
  }

private:
  static Address address(const AnyBuffer& buffer) { return buffer.memory().address; }

  /// Aborting ends the kernels that wait for a lost member.
  void check_health() {
    if (!communicator_) fail<DeviceError>("this group has failed, and cannot be used again");
    Result state = Result::Success;
    nccl().check(nccl().late_error(communicator_, &state), "report on a group");
    if (state != Result::Success) nccl().abort(std::exchange(communicator_, nullptr));
    nccl().check(state, "finish its work");
  }

  void enqueue(std::string_view action, const std::vector<detail::BufferUse>& uses, FunctionRef<Result()> call) {
    check_health();
    const detail::Submission submission(*queue_.state().timeline, uses);
    const ContextScope scope(cuda::api(), context_);
    nccl().check(call(), action);
  }

  Queue queue_;
  StreamHandle stream_;
  ContextHandle context_;
  Communicator communicator_ = nullptr;
};

}  // namespace

NcclId NcclId::create() {
  NcclId id;
  nccl().check(nccl().create_id(&id), "name a group");
  return id;
}

Group Group::nccl(const Queue& queue, const NcclId& id, int rank, int size) {
  if (rank < 0 || rank >= size) fail("a group of {} has no member {}", size, rank);
  return {queue, std::make_shared<NcclEngine>(queue, id, rank, size)};
}

}  // namespace cubist
