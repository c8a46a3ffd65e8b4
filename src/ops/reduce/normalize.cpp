// Checks the arguments of a softmax or a norm, and chooses between holding each line and reading it twice.
#include <cubist/ops/normalize.hpp>

#include <cmath>
#include <cstdlib>

#include "ops/reduce/engine.hpp"
#include "ops/reduce/held.hpp"

namespace cubist::ops {
namespace {

using namespace reduction;

/// What a GPU's unit holds, and what a CPU's second cache can be expected to.
constexpr std::int64_t register_bytes = 128, cache_bytes = 1 << 20;
/// A GPU's memory moves whole sectors.
constexpr std::int64_t sector_bytes = 32;

struct Holding {
  Tiling tiling;
  std::int64_t parts = 1;
};

std::optional<Holding> hold_in_registers(const Work& work, const Normalization& how) {
  const DeviceProperties& device = work.device.properties();
  const unsigned most_units = power_within(device.max_units, largest_units);
  const auto most_values = static_cast<unsigned>(register_bytes / element_bytes(how.reducer.type));
  Tiling tiling = work.gpu_vectors(power_within(device.load_bytes / work.element_size(), 8));

  if (tiling.across) {
    // Narrow vectors leave room for depth, which leaves fewer members to meet.
    tiling.members = power_up_to(ceil_div(work.length(), most_values / 2), 2 * most_units);
    tiling.fit(work.length(), most_values / 2);
    tiling.width = power_within(most_values / tiling.depth, tiling.width);
    const std::int64_t bytes = tiling.width * work.element_size();
    const unsigned neighbours = power_up_to(work.kept.last_extent() / tiling.width, most_units);
    if (tiling.members * power_within(sector_bytes / bytes, neighbours) > most_units) return std::nullopt;
    tiling.teams = std::clamp(power_within(2 * sector_bytes / bytes, neighbours),
                              std::min(usual_units, most_units) / tiling.members, most_units / tiling.members);
    if (tiling.members == 1) add_batch(tiling, work, most_values / 2 / tiling.width);
    return Holding{tiling};
  }

  // Single elements of a weight and a bias take a register each.
  const bool is_crowded = tiling.width == 1 && (how.affine.has_weight || how.affine.has_bias);
  const unsigned most_depth = most_values / (is_crowded ? 2 : tiling.width);
  Tiling whole = tiling;
  share_along(whole, work, most_depth, most_units);
  if (!whole.loops) return Holding{whole};

  share_along(tiling, work, most_depth, std::min(most_units, usual_units));
  const std::int64_t parts = ceil_div(work.length(), tiling.trip());
  // All parts of a line should run at once. Where they cannot, as on a software driver, a few cost little.
  const unsigned most_parts = std::min(tiling.members, device.is_gpu ? device.processors : 8);
  if (how.in_place || how.reducer.type != DType::F32 || parts > most_parts) return std::nullopt;
  return Holding{tiling, parts};
}

std::optional<Holding> hold_in_array(const Work& work, const Normalization& how) {
  const DeviceProperties& device = work.device.properties();
  const auto size = static_cast<std::int64_t>(element_bytes(how.reducer.type));
  // Several registers to a value hide the latency of a total. An exponential leaves room for only two.
  const bool is_light = !how.reducer.has_exponentials() && work.element_size() == size && work.length() >= 256;
  Tiling tiling =
      work.cpu_vectors(power_within((is_light && !work.lines_interleave() ? 4 : 2) * device.load_bytes / size, 64), 16);
  if (tiling.across && how.in_place) {
    tiling.width = 1U << std::countr_zero(static_cast<std::uint64_t>(work.kept.last_extent()) | tiling.width);
    tiling.starts = Starts::AtMultiples;
  }
  const std::int64_t slots = ceil_div(work.length(), tiling.step());
  const bool fits_cache = slots * tiling.width * size <= cache_bytes;
  const bool is_parallel = slots <= 4096 || work.items(tiling) >= device.processors;
  // Stepping through many distant rows defeats the processor's prefetching.
  const std::int64_t reach = work.length() * std::abs(work.plan.stride(work.leader, work.line)) * work.element_size();
  const bool reads_well = !tiling.across || work.length() <= 32 || reach <= cache_bytes;
  if (!fits_cache || !is_parallel || !reads_well) return std::nullopt;
  tiling.depth = slots <= 1024 ? 1024 : static_cast<unsigned>(cache_bytes / (tiling.width * size));
  return Holding{tiling};
}

/// Returns false, having done nothing, if the lines cannot be held.
bool normalize_held(const Queue& queue, Normalization how, const Expression& input, std::span<const Expression> factors,
                    AxisSet axis, const AnyTensor& out) {
  Plan plan(input.shape());
  const Plan::Source source = plan.read(input);
  const std::size_t input_leader = plan.heaviest();
  const Plan::Source factor_source = plan.read(factors);
  const std::size_t output = plan.write(out);
  // Scattered writes cost more than scattered reads.
  const std::size_t leader = plan.bytes_of(input_leader) > plan.bytes_of(output) ? input_leader : output;
  plan.face_forward(all_axes, leader);
  const Group line = plan.group(axis, leader);
  const Work work{queue.device(), plan, leader, line, plan.group(~axis, leader)};

  // A large transposition is left to `evaluate`, which tiles it.
  if (input.size() > 1 << 16) {
    constexpr std::int64_t near = 8;
    const std::size_t other = leader == output ? input_leader : output;
    const Group& neighbours = work.lines_interleave() || work.length() <= near ? work.kept : line;
    if (std::abs(plan.stride(other, neighbours)) > near * std::abs(plan.stride(leader, neighbours))) return false;
  }
  const bool on_gpu = is_gpu_shaped(queue.device());
  const std::optional<Holding> holding = on_gpu ? hold_in_registers(work, how) : hold_in_array(work, how);
  if (!holding) return false;

  const Tiling& tiling = holding->tiling;
  const Group& vectors = work.vectors(tiling);
  const Reader in = plan.reader(source, vectors, tiling.width, tiling.starts);
  const Reader factor_reader = plan.reader(factor_source, vectors, tiling.width, tiling.starts);
  const Writer writer = plan.writer(output, vectors, tiling.width, tiling.starts);
  if (on_gpu) {
    normalize_in_registers(queue, work, tiling, holding->parts, how, in, factor_reader, writer);
  } else {
    how.rereads = input.kind() == Expression::Kind::Tensor && input.type() == how.reducer.type && !how.in_place &&
                  how.reducer.kind != Kind::Softmax && !tiling.across && plan.stride(input_leader, line) == 1;
    normalize_in_array(queue, work, tiling, how, in, factor_reader, writer);
  }
  return true;
}

/// What `apply_results` needs to know, as an expression's parameter.
struct alignas(std::uint64_t) Formula {
  Kind kind;
  bool rough;
  Affine affine;
  std::uint32_t unused = 0;
};

AnyVec apply_results(const Call& call) {
  const auto formula = std::bit_cast<Formula>(call.parameter);
  const Reducer reducer{.kind = formula.kind, .type = call.type, .rough = formula.rough};
  const AnyVec normalized = reducer.normalized(cast(call.operands[0], call.type), call.operands[1], call.operands[2]);
  return formula.affine(normalized, call.operands.subspan(3));
}

void normalize_in_two_reads(const Queue& queue, const Normalization& how, const Expression& input,
                            std::span<const Expression> factors, AxisSet axis, const AnyTensor& out) {
  const Reducer& reducer = how.reducer;
  const Dims shape = collapsed(input.shape(), axis);
  const AnyTensor results[] = {empty(queue, reducer.type, shape), empty(queue, reducer.type, shape)};
  run(queue, reducer, {&input, 1}, axis, results);
  std::vector<Expression> operands{input, results[0], results[1]};
  operands.append_range(factors);
  const auto formula = std::bit_cast<std::uint64_t>(Formula{reducer.kind, reducer.rough, how.affine});
  evaluate(queue, Expression::apply(apply_results, reducer.type, operands, formula), out);
}

void normalize(const Queue& queue, std::string_view op, Kind kind, const Expression& input, const NormOptions& options,
               const AnyTensor& out) {
  const std::size_t axis = checked_axis(op, options.axis, input.shape());
  const auto check_real = [&](std::string_view what, DType type) {
    if (type > DType::E2M1) fail("{}: the {} cannot be of {}", op, what, name(type));
  };
  check_real("input", input.type());
  if (!is_float(out.type())) fail("{}: the output is of floats, not of {}", op, name(out.type()));
  check_output(op, out, input.shape());
  if (!(options.epsilon >= 0)) fail("{}: epsilon is 0 or more, not {}", op, options.epsilon);

  InlineVector<Expression, 2> factors;
  const auto add_factor = [&](std::string_view what, const std::optional<Expression>& factor) {
    if (!factor) return;
    check_real(what, factor->type());
    const auto fits = [](std::int64_t own, std::int64_t extent) { return own == 1 || own == extent; };
    const Dims& shape = input.shape();
    if (factor->rank() > shape.size() ||
        !std::equal(factor->shape().begin(), factor->shape().end(), shape.end() - factor->rank(), fits)) {
      fail("{}: a {} of shape {} does not broadcast to {}", op, what, factor->shape().text(), shape.text());
    }
    factors.push_back(overlaps(*factor, out) ? evaluate(queue, *factor) : *factor);
  };
  add_factor("weight", options.weight);
  add_factor("bias", options.bias);
  if (out.size() == 0) return;

  const DType type = input.type() == DType::F64 || out.type() == DType::F64 ? DType::F64 : DType::F32;
  Normalization how{{kind, type}, {options.weight.has_value(), options.bias.has_value()}, overlaps(input, out)};
  if (how.reducer.has_exponentials()) {
    // A GPU's own exponential errs by about as much as rounding x - max(x) does.
    how.reducer.rough = type == DType::F32 && queue.device().properties().is_gpu;
  } else {
    how.refines_mean = element_bytes(input.type()) >= 4 && element_bytes(out.type()) >= 4;
    how.reducer.constant.emplace(cast(input.shape()[axis], type));
    how.reducer.epsilon.emplace(cast(options.epsilon, type));
  }
  const bool may_hold = !how.in_place || !overlaps_elsewhere(input, out);
  if (!may_hold || !normalize_held(queue, how, input, factors, 1U << axis, out)) {
    normalize_in_two_reads(queue, how, input, factors, 1U << axis, out);
  }
}

}  // namespace

void softmax(const Queue& queue, const Expression& input, std::int64_t axis, const AnyTensor& out) {
  normalize(queue, "softmax", Kind::Softmax, input, {.axis = axis}, out);
}

void log_softmax(const Queue& queue, const Expression& input, std::int64_t axis, const AnyTensor& out) {
  normalize(queue, "log_softmax", Kind::LogSoftmax, input, {.axis = axis}, out);
}

void layer_norm(const Queue& queue, const Expression& input, const NormOptions& options, const AnyTensor& out) {
  normalize(queue, "layer_norm", Kind::LayerNorm, input, options, out);
}

void rms_norm(const Queue& queue, const Expression& input, const NormOptions& options, const AnyTensor& out) {
  normalize(queue, "rms_norm", Kind::RmsNorm, input, options, out);
}

}  // namespace cubist::ops
