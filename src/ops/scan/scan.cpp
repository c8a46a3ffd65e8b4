#include <cubist/ops/scan.hpp>

#include <limits>

#include "ops/scan/chains.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace scanning {
namespace {

/// From this size on, a copy that turns the input round costs less than reading it against its grain.
constexpr std::size_t worth_transposing = std::size_t{1} << 16;

/// Whether the input's memory runs along another axis than the output's, with a cache line or more between steps.
bool is_transposed(const Job& job, const Group& all) {
  const Plan& plan = job.plan;
  return std::ranges::any_of(plan.operands(), [&](const Plan::Operand& operand) {
    const std::int64_t step = std::abs(operand.strides[all.last_axis()]);
    // A GPU's unit takes enough steps down a column to use all that it fetches.
    if (std::abs(operand.strides[job.axis]) == 1 && is_gpu_shaped(job.queue.device())) return false;
    const auto is_closer = [&](std::int64_t other) { return other != 0 && std::abs(other) < step; };
    return operand.buffer && !operand.is_output && step * element_bytes(operand.type) >= 32 &&
           std::ranges::any_of(operand.strides, is_closer);
  });
}

}  // namespace

void run(const Queue& queue, const Expression& input, std::size_t axis, const Operator& op, const AnyTensor& out) {
  if (out.size() == 0) return;
  if (overlaps_elsewhere(input, out)) {
    // An expression's narrow floats are not rounded on their way into a total.
    const AnyTensor held = empty(queue, input.tensor() ? input.type() : op.type(), input.shape());
    evaluate(queue, input, held);
    return run(queue, held, axis, op, out);
  }

  Plan plan(out.shape());
  const Plan::Source source = plan.read(input);
  const Job job{queue, plan, source, plan.write(out), axis, op, overlaps(input, out)};
  const Group all = plan.group(all_axes, job.out);
  const bool out_holds_input = out.type() == op.type() || (input.tensor() && out.type() == input.type());
  if (out.size() >= worth_transposing && out_holds_input && is_transposed(job, all)) {
    evaluate(queue, input, out);
    return run(queue, out, axis, op, out);
  }
  const bool is_innermost = all.last_axis() == axis;
  if (is_gpu_shaped(queue.device())) return is_innermost ? scan_gpu_rows(job) : scan_gpu_columns(job);
  is_innermost ? scan_cpu_rows(job) : scan_cpu_columns(job);
}

}  // namespace scanning

namespace {

using scanning::Operator;

void check_and_run(const char* name, const Queue& queue, const Expression& input, ScanAxis along, Operator op,
                   const AnyTensor& out) {
  const std::size_t axis = checked_axis(name, along.axis, input.shape());
  check_output(name, out, input.shape());
  if (input.type() == DType::E2M1x2 || out.type() == DType::E2M1x2) {
    fail("{}: an e2m1x2 is two numbers, so cast it first", name);
  }
  op.is_exclusive = along.is_exclusive;
  scanning::run(queue, input, axis, op, out);
}

AnyVec add(const AnyVec& a, const AnyVec& b) { return a + b; }
AnyVec multiply(const AnyVec& a, const AnyVec& b) { return a * b; }
AnyVec lesser(const AnyVec& a, const AnyVec& b) { return is_float(a.type()) ? min_nan(a, b) : min(a, b); }
AnyVec greater(const AnyVec& a, const AnyVec& b) { return is_float(a.type()) ? max_nan(a, b) : max(a, b); }

DType total_type(const Expression& input, const AnyTensor& out) {
  return accumulator_type(common_type(input.type(), out.type()));
}

/// The least or the greatest value of a type, in its `accumulator_type`.
Any extreme(const char* name, DType type, bool greatest) {
  const DType wide = accumulator_type(type);
  if (is_complex(type)) fail("{}: elements of {} have no order", name, cubist::name(type));
  if (type == DType::Bool) return cast(greatest ? 1 : 0, wide);
  if (!is_integer(type)) return cast((greatest ? 1 : -1) * std::numeric_limits<double>::infinity(), wide);
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - 8 * element_bytes(type));
  if (is_unsigned(type)) return cast(greatest ? ones : 0, wide);
  const auto top = static_cast<std::int64_t>(ones / 2);
  return cast(greatest ? top : -top - 1, wide);
}

AnyTensor into_new(void (*op)(const Queue&, const Expression&, ScanAxis, const AnyTensor&), const Queue& queue,
                   const Expression& input, ScanAxis along, DType type) {
  AnyTensor out = empty(queue, type, input.shape());
  op(queue, input, along, out);
  return out;
}

}  // namespace

void cumsum(const Queue& queue, const Expression& input, ScanAxis along, const AnyTensor& out) {
  check_and_run("cumsum", queue, input, along, {add, cast(0, total_type(input, out))}, out);
}
void cumprod(const Queue& queue, const Expression& input, ScanAxis along, const AnyTensor& out) {
  check_and_run("cumprod", queue, input, along, {multiply, cast(1, total_type(input, out))}, out);
}
void cummin(const Queue& queue, const Expression& input, ScanAxis along, const AnyTensor& out) {
  check_and_run("cummin", queue, input, along, {lesser, extreme("cummin", input.type(), true)}, out);
}
void cummax(const Queue& queue, const Expression& input, ScanAxis along, const AnyTensor& out) {
  check_and_run("cummax", queue, input, along, {greater, extreme("cummax", input.type(), false)}, out);
}

AnyTensor cumsum(const Queue& queue, const Expression& input, ScanAxis along) {
  return into_new(cumsum, queue, input, along, running_type(input.type()));
}
AnyTensor cumprod(const Queue& queue, const Expression& input, ScanAxis along) {
  return into_new(cumprod, queue, input, along, running_type(input.type()));
}
AnyTensor cummin(const Queue& queue, const Expression& input, ScanAxis along) {
  return into_new(cummin, queue, input, along, input.type());
}
AnyTensor cummax(const Queue& queue, const Expression& input, ScanAxis along) {
  return into_new(cummax, queue, input, along, input.type());
}

void impl::scan(const Queue& queue, const Expression& input, ScanAxis along, Combine combine, const Any& identity,
                const AnyTensor& out) {
  check_and_run("scan", queue, input, along, {.combine = combine, .identity = identity, .is_vectorized = false}, out);
}

}  // namespace cubist::ops
