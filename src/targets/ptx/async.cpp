// Barrier objects, asynchronous copies, tensor maps and clusters.
#include <fmt/format.h>

#include <charconv>
#include <ranges>

#include "targets/ptx/emitter.hpp"
#include "targets/ptx/matrix.hpp"

namespace cubist::targets::ptx {

using namespace ir;

namespace {

constexpr std::string_view map_comment = "// tensor_map ";

void print_arrival(Emitter& emitter, const Op& op) {
  const std::string barrier = place_of(emitter, op, 0);
  const Operand token = emitter.define(op.result()).front();
  if (op.operands[2]->is_constant(0)) return emitter.out.line("mbarrier.arrive.shared.b64 {}, {}", token, barrier);
  emitter.out.line("mbarrier.arrive.expect_tx.shared.b64 {}, {}, {}", token, barrier, emitter.one(op.operands[2]));
}

void print_remote_arrival(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const Operand index = out.resize(emitter.one(op.operands[1]), Kind::B32);
  const Operand own = out.compute(Kind::B32, {"mad.lo.u32"}, {index, immediate(8), emitter.one(op.operands[0])});
  const Operand remote = out.compute(Kind::B32, {"mapa.shared::cluster.u32"}, {own, emitter.one(op.operands[2])});
  out.line("mbarrier.arrive.shared::cluster.b64 _, [{}]", remote);
}

void print_wait(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const std::string barrier = place_of(emitter, op, 0);
  const Operand phase = out.in_register(emitter.one(op.operands[2]));
  const Operand done = out.fresh(Kind::Predicate);
  const Label again = out.new_label();
  out.place(again);
  out.line("mbarrier.{}_wait{}.shared.b64 {}, {}, {}", emitter.symbols.architecture.number >= 90 ? "try" : "test",
           phase.kind == Kind::B32 ? ".parity" : "", done, barrier, phase);
  out.when(done, false);
  out.branch(again);
}

void print_linear_copy(Emitter& emitter, const Op& op) {
  const std::string to = place_of(emitter, op, 0);
  const std::string operands = fmt::format("{}, {}", to, place_of(emitter, op, 2));
  const Operand bytes = emitter.one(op.operands[4]);
  if (op.code == Opcode::BulkStore) {
    return emitter.out.line("cp.async.bulk.global.shared::cta.bulk_group {}, {}", operands, bytes);
  }
  if (op.code == Opcode::BulkLoad) {
    return emitter.out.line("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes {}, {}, {}", operands,
                            bytes, place_of(emitter, op, 5));
  }
  // Only 16 bytes can pass by the L1 cache.
  emitter.out.line("cp.async.{}.shared.global {}, {}, {}", op.attributes[0] == 16 ? "cg" : "ca", operands,
                   op.attributes[0], bytes);
}

void print_tensor_map(Emitter& emitter, const Op& op) {
  const auto& parameters = emitter.function.parameters();
  TensorMapParameter map{op.operands[0]->type.dtype(), {}, *TensorMapLayout::read(op.attributes)};
  for (const Value* operand : op.operands)
    map.slots.push_back(std::ranges::find(parameters, operand) - parameters.begin());
  std::vector<std::string>& maps = emitter.symbols.tensor_maps;
  const std::string comment = map.comment();
  const auto number = static_cast<std::size_t>(std::ranges::find(maps, comment) - maps.begin());
  if (number == maps.size()) maps.push_back(comment);
  const Operand address = emitter.out.fresh(Kind::B64);
  emitter.out.line("mov.b64 {}, map{}", address, number);
  emitter.bind(op.result(), emitter.out.compute(Kind::B64, {"cvta.param.u64"}, {address}));
}

/// PTX lists the innermost axis first.
std::string axis_list(Emitter& emitter, std::span<Value* const> values, Kind kind) {
  std::vector<Operand> registers;
  for (const Value* value : std::views::reverse(values)) {
    registers.push_back(emitter.out.in_register(emitter.out.resize(emitter.one(value), kind)));
  }
  return fmt::format("{{{}}}", fmt::join(registers, ", "));
}

void print_tensor_copy(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const bool loads = op.code == Opcode::TensorLoad;
  const std::size_t rank = op.operands[0]->op->operands.size() / 2;
  const auto coordinates = std::span(op.operands).subspan(loads ? 6 : 3);
  const std::string box =
      fmt::format("[{}, {}]", emitter.one(op.operands[0]), axis_list(emitter, coordinates.first(rank), Kind::B32));
  const std::string tile = place_of(emitter, op, 1);
  if (!loads) return out.line("cp.async.bulk.tensor.{}d.global.shared::cta.tile.bulk_group {}, {}", rank, box, tile);

  const bool im2col = coordinates.size() > rank;
  const bool multicast = op.attributes[0] != 0;
  std::string rest = place_of(emitter, op, 3);
  if (im2col) rest += ", " + axis_list(emitter, coordinates.subspan(rank), Kind::B16);
  if (multicast) rest += fmt::format(", {}", out.in_register(out.resize(emitter.one(op.operands[5]), Kind::B16)));
  out.line("cp.async.bulk.tensor.{}d.shared::cluster.global.{}.mbarrier::complete_tx::bytes{} {}, {}, {}", rank,
           im2col ? "im2col" : "tile", multicast ? ".multicast::cluster" : "", tile, box, rest);
}

void print_group_op(Writer& out, const Op& op) {
  constexpr std::array<std::string_view, 4> prefixes{"cp.async", "cp.async.bulk", "cp.async.bulk", "wgmma"};
  const auto work = static_cast<AsyncWork>(op.attributes[0]);
  const std::string_view prefix = prefixes[static_cast<std::size_t>(work)];
  const std::string_view suffix = work == AsyncWork::Products ? ".sync.aligned" : "";
  if (op.code == Opcode::AsyncCommit) return out.line("{}.commit_group{}", prefix, suffix);
  out.line("{}.wait_group{} {}", prefix, work == AsyncWork::StoreReads ? ".read" : suffix, op.attributes[1]);
}

void print_set_registers(Emitter& emitter, const Op& op) {
  const unsigned first = first_registers(emitter.function.module().facts.units.count());
  emitter.symbols.registers = first;
  emitter.out.line("setmaxnreg.{}.sync.aligned.u32 {}", op.attributes[0] < first ? "dec" : "inc", op.attributes[0]);
}

}  // namespace

void print_async_op(Emitter& emitter, const Op& op) {
  Writer& out = emitter.out;
  const auto operand = [&](std::size_t i) { return emitter.one(op.operands[i]); };
  switch (op.code) {
  case Opcode::BarrierInit: return out.line("mbarrier.init.shared.b64 {}, {}", place_of(emitter, op, 0), operand(2));
  case Opcode::BarrierArrive: return print_arrival(emitter, op);
  case Opcode::BarrierArriveAt: return print_remote_arrival(emitter, op);
  case Opcode::BarrierExpect:
    return out.line("mbarrier.expect_tx.shared.b64 {}, {}", place_of(emitter, op, 0), operand(2));
  case Opcode::BarrierWait: return print_wait(emitter, op);
  case Opcode::BarrierTrack: return out.line("cp.async.mbarrier.arrive.shared.b64 {}", place_of(emitter, op, 0));
  case Opcode::SyncUnits:
    return out.line("bar.{} {}, {}", op.attributes[0] ? "arrive" : "sync", operand(0), operand(1));
  case Opcode::CopyAsync:
  case Opcode::BulkLoad:
  case Opcode::BulkStore: return print_linear_copy(emitter, op);
  case Opcode::TensorMap: return print_tensor_map(emitter, op);
  case Opcode::TensorLoad:
  case Opcode::TensorStore: return print_tensor_copy(emitter, op);
  case Opcode::AsyncFence: return out.line("fence.proxy.async{}", op.attributes[0] ? "" : ".shared::cta");
  case Opcode::AsyncCommit:
  case Opcode::AsyncWait: return print_group_op(out, op);
  case Opcode::WarpgroupFence: return out.line("wgmma.fence.sync.aligned");
  case Opcode::WarpgroupMma: return print_matrix_op(emitter, op);
  case Opcode::SetRegisters: return print_set_registers(emitter, op);
  case Opcode::Cluster: return;
  case Opcode::SyncCluster: out.line("barrier.cluster.arrive"); return out.line("barrier.cluster.wait");
  default: unexpected(op);
  }
}

std::string TensorMapParameter::comment() const {
  return fmt::format("{}{} {} {} {}\n", map_comment, static_cast<unsigned>(type), slots.size(), fmt::join(slots, " "),
                     fmt::join(layout.attributes(), " "));
}

std::vector<TensorMapParameter> TensorMapParameter::find_all(std::string_view ptx) {
  std::vector<TensorMapParameter> maps;
  while (ptx.starts_with(map_comment)) {
    const std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(line.size() + 1);
    std::vector<std::int64_t> numbers;
    for (const auto word : std::views::split(line.substr(map_comment.size()), ' ')) {
      std::from_chars(word.data(), word.data() + word.size(), numbers.emplace_back());
    }
    const auto end_of_slots = numbers.begin() + 2 + numbers.at(1);
    maps.push_back({static_cast<DType>(numbers[0]),
                    {numbers.begin() + 2, end_of_slots},
                    TensorMapLayout::read({end_of_slots, numbers.end()}).value()});
  }
  return maps;
}

}  // namespace cubist::targets::ptx
