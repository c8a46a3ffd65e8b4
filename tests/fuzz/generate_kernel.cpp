// What a kernel draws once: its launch, its types and its mix of statements.
#include "fuzz/generator.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace cubist::fuzz {
namespace {

/// Whether the op's row says all that it takes to apply it.
bool follows_its_row(const ir::OpInfo& row) {
  const bool plain_operands = row.operands.find_first_of("*mi") == std::string_view::npos;
  const bool plain_result = !std::string_view("?*-").contains(row.result);
  return plain_operands && plain_result && (row.attributes.empty() || row.code == ir::Opcode::PlaneBroadcast);
}

/// The math library's expansions are long, so most kernels do without them.
bool is_math(const ir::OpInfo& row) { return row.code >= ir::Opcode::Rsqrt && row.code <= ir::Opcode::Erf; }

}  // namespace

Case generate(std::uint64_t seed, const DeviceProperties& device) { return Generator(seed, device).run(); }

Generator::Generator(std::uint64_t seed, const DeviceProperties& device)
    : features_(device.features), random_(Random(seed).next(), features_.subnormals) {
  module_.facts.plane_size = device.plane_size;
}

Case Generator::run() {
  choose_launch();
  choose_palette();
  choose_statements();
  ir::Function& kernel = module_.add_function("fuzz");
  Scope scope{.builder = ir::Builder(kernel), .may_return = exits_};
  scope_ = &scope;

  checksums_ = add_buffer({.count = static_cast<std::uint64_t>(case_.cubes.count() * module_.facts.units.count())},
                          DType::U32, true)
                   .pointer;
  scope.memories.clear();
  add_scalar_arguments();
  add_buffers();
  scope.checksum = scope.builder.emit(Opcode::Variable, {number(DType::U32, 1)});
  if (random_.percent(20)) add_table();
  if (random_.percent(25)) add_local_array();
  for (unsigned i = 0; i < 2 && random_.percent(35); ++i) add_shared_array();
  kernel_memories_ = scope.memories.size();

  const std::size_t first = scope.values.size();
  load();
  while (budget_ > 0) statements(1);
  observe_unused(first);
  finish_unit();
  emit(Opcode::Return);
  case_.ir = ir::print(module_);
  scope_ = nullptr;
  return case_;
}

void Generator::choose_launch() {
  ir::LaunchFacts& facts = module_.facts;
  facts.wide_index = random_.percent(20);
  facts.aligned = random_.percent(60);
  facts.overlap = random_.percent(20);
  if (random_.percent(25)) {
    facts.units =
        random_.pick<Dim3>({{8, 8}, {16, 4}, {32, 2}, {4, 4, 4}, {3, 5}, {5, 3, 3}, {1, 33}, {1, 1, 7}, {7, 2, 5}});
  } else {
    facts.units = random_.percent(20) ? random_.between(1, 100) : random_.pick({1, 4, 16, 32, 32, 48, 64, 64, 96, 128});
  }
  case_.cubes = random_.pick<Dim3>({1, 1, 2, 2, 3, {1, 2}, {2, 2}, {1, 1, 2}, {2, 1, 2}});
  if (random_.percent(3)) facts.units = random_.pick<Dim3>({256, 200, {16, 16}, {64, 3}, {40, 2, 2}, 1024});
  if (facts.units.count() <= 16 && random_.percent(25)) case_.cubes = random_.pick<Dim3>({37, {5, 3, 2}});
}

void Generator::choose_palette() {
  dtypes_ = {random_.pick({DType::I32, DType::U32})};
  if (random_.percent(50)) dtypes_.push_back(DType::F32);
  for (unsigned more = random_.below(4); more > 0; --more) {
    const auto dtype = static_cast<DType>(random_.below(random_.percent(70) ? unsigned(DType::F64) + 1 : dtype_count));
    // Packed values have only casts, which `cast_value` makes.
    if (dtype != DType::E2M1x2) dtypes_.push_back(dtype);
  }
  widths_ = {1};
  for (unsigned i = 0; i < 2 && random_.percent(40); ++i)
    widths_.push_back(random_.pick({2, 2, 2, 3, 4, 4, 4, 5, 8, 16}));

  const bool math = random_.percent(15);
  const unsigned share = random_.pick({30, 100});
  for (const ir::OpInfo& row : ir::op_table()) {
    if (!follows_its_row(row)) continue;
    if (row.effects == ir::Convergent) plane_rows_.push_back(&row);
    const bool drawn = random_.percent(share) || row.code == Opcode::Add;
    if (row.effects == ir::Pure && drawn && (math || !is_math(row))) pure_rows_.push_back(&row);
  }
}

void Generator::choose_statements() {
  statements_ = {{&Generator::compute, 18}, {&Generator::load, 8}, {&Generator::store, 8}};
  const Statement optional[] = {
      {&Generator::compute_across_lanes, 8},
      {&Generator::compute_index, 6},
      {&Generator::multiply_add, 3},
      {&Generator::cast_value, 6},
      {&Generator::reinterpret_value, 3},
      {&Generator::rearrange_vector, 4},
      {&Generator::use_variable, 8},
      {&Generator::copy, 4},
      {&Generator::atomic, 4},
      {&Generator::lend_memory, 8},
      {&Generator::add_local_array, 1},
      {&Generator::branch, 8},
      {&Generator::branch, 8},
      {&Generator::multiway_branch, 3},
      {&Generator::loop, 5},
      {&Generator::loop, 5},
      {&Generator::call, 4},
      {&Generator::synchronise, 3},
      {&Generator::test_index, 4},
      {&Generator::leading_branch, 3},
      {&Generator::reload, 4},
      {&Generator::probe_range, 4},
  };
  for (const Statement& statement : optional) {
    if (random_.percent(50)) statements_.push_back({statement.emit, statement.weight * random_.pick({1U, 1U, 1U, 6U})});
  }
  constant_share_ = random_.pick({0, 0, 30, 90});
  exits_ = random_.percent(35);
  budget_ = random_.pick({6, 10, 15, 15, 20, 30, 45});
}

/// `limit` is the promise made of an unsigned argument.
ir::Value* Generator::add_scalar_argument(Type type, std::uint64_t bits, std::uint64_t limit) {
  ir::Function& kernel = module_.kernel();
  Value* parameter = kernel.add_argument(kernel.body(), type);
  if (type.is(ir::Unsigned)) parameter->bits = limit & ir::low_mask(type.scalar_bits());
  case_.arguments.push_back({{}, bits});
  uniform_.insert(parameter);
  return offer(parameter);
}

void Generator::add_scalar_arguments() {
  constexpr std::uint64_t no_limit = ~std::uint64_t{0};
  const unsigned small = random_.below(40);
  add_scalar_argument(module_.facts.index_type(), small, random_.pick<std::uint64_t>({small, 0x7fffffff, no_limit}));
  for (unsigned count = random_.below(3); count > 0; --count) {
    const Type type = ir::part_type(any_type().scalar());
    add_scalar_argument(type, random_.scalar(type.dtype()), no_limit);
  }
}

void Generator::finish_unit() {
  if (!scope_->builder.function().is_kernel()) return;
  emit(Opcode::Store, {checksums_, emit(Opcode::AbsolutePos, {}, {static_cast<std::int64_t>(ir::Axis::Linear)}),
                       scope_->builder.boolean(true), emit(Opcode::Get, {scope_->checksum})});
}

}  // namespace cubist::fuzz
