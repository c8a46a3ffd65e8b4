#include <cubist/ops/histogram.hpp>

#include <cubist/ops/cube_scan.hpp>
#include <cubist/ops/reduce.hpp>

#include "ops/scan/stream.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

using namespace scanning;

constexpr unsigned histogram_spans = 8;
/// More counters than this would leave room for few cubes on a GPU's processor.
constexpr std::int64_t most_gpu_counters = 16384;

/// Equal bins, in the type that positions among them are computed in.
struct Scale {
  Any low;
  Any high;
  Any bins_per_unit;
};

/// Each value's bin, or `none`.
Vec<unsigned> bins_of(const AnyVec& values, const std::optional<Scale>& scale, const U32& bins) {
  constexpr unsigned none = ~0U;
  if (!scale) {
    const AnyVec number = cast(values, element_bytes(values.type()) == 8 ? DType::U64 : DType::U32);
    const Vec<bool> inside = number < cast(bins, number.type());
    return select(inside, cast<unsigned>(number), none);
  }
  const AnyVec x = cast(values, scale->low.type());
  const Vec<bool> inside = (x >= scale->low) & (x <= scale->high);
  return select(inside, min(cast<unsigned>(cast<int>((x - scale->low) * scale->bins_per_unit)), bins - 1), none);
}

/// A cube counts in `counters` of its own. If that is 0, a cube of one unit has its own row of `totals`, and any other
/// shares the one row.
void count_bins(const Reader& in, const Axes& all, Index span, const std::optional<Scale>& scale, unsigned counters,
                U32 bins, Slice<Any> totals) {
  std::optional<CubeHistogram> own;
  if (counters > 0) own.emplace(counters);
  each_vector(in, all, span, [&](const AnyVec& values) {
    const Vec<unsigned> chosen = bins_of(values, scale, bins);
    for (unsigned i = 0; i < chosen.width(); ++i) {
      if (own) {
        own->add(chosen[i]);
        continue;
      }
      if_ (chosen[i] < bins) {
        if (cube_dim() == 1) {
          totals[cube_pos() * bins + chosen[i]] += 1;
        } else {
          atomic_add(totals, chosen[i], 1);
        }
      }
    }
  });
  if (own) own->add_to(totals);
}

/// `bins`, rounded up to one of a few sizes; or 0 if a cube has no room for that.
unsigned counters_for(const Device& device, std::int64_t bins) {
  std::int64_t counters = 256;
  while (counters < bins) counters *= counters < 4096 ? 4 : 2;
  const auto room = static_cast<std::int64_t>(device.properties().max_shared_bytes / sizeof(unsigned));
  return counters <= (is_gpu_shaped(device) ? std::min(room, most_gpu_counters) : room) ? counters : 0;
}

void check_bins(const char* op, std::int64_t bins) {
  if (bins >> 31 != 0) fail("{}: there are from 0 to 2^31 - 1 bins, not {}", op, bins);
}

void run(const char* op, const Queue& queue, const Expression& input, const std::optional<Scale>& scale,
         const AnyTensor& out) {
  const Device& device = queue.device();
  const auto bins = static_cast<std::int64_t>(out.size());
  check_output(op, out, {bins});
  check_bins(op, bins);
  if (!is_integer(out.type()) || element_bytes(out.type()) < 4) {
    fail("{}: counts are integers of 32 or 64 bits, not {}", op, name(out.type()));
  }
  const auto elements = static_cast<std::int64_t>(input.size());
  check_holds(op, out.type(), elements);
  if (bins == 0) return;

  const bool narrows = element_bytes(out.type()) == 8 && !device.properties().features.atomics64 && elements >> 32 == 0;
  if (narrows || !out.is_contiguous() || overlaps(input, out)) {
    const AnyTensor counts = empty(queue, narrows ? DType::U32 : out.type(), out.shape());
    run(op, queue, input, scale, counts);
    return evaluate(queue, counts, out);
  }
  const AnyBuffer totals = out.buffer().slice(out.offset(), bins);
  queue.fill(totals.bytes(), std::byte{});
  if (elements == 0) return;

  Plan plan(input.shape());
  const Plan::Source source = plan.read(input);
  plan.face_forward(all_axes, plan.heaviest());
  const Group all = plan.group(all_axes);
  const unsigned width = stream_width(plan, all, std::min(plan.best_width(device), 16U));
  const unsigned counters = elements < bins ? 0 : counters_for(device, bins);
  const Spans spans(device, elements, histogram_spans, 4 * (is_gpu_shaped(device) ? counters : bins));
  const bool has_rows = counters == 0 && spans.units == 1 && spans.count > 1;
  const AnyTensor rows = has_rows ? zeros(queue, DType::U32, {spans.count, bins}) : AnyTensor();
  launch<count_bins>(queue, spans.grid(), plan.reader(source, all, width), plan.axes(all), spans.size, scale, counters,
                     bins, has_rows ? rows.buffer() : totals);
  if (has_rows) sum(queue, rows, 0, out);
}

Tensor<std::int64_t> new_counts(const char* op, const Queue& queue, std::int64_t bins) {
  check_bins(op, bins);
  return empty<std::int64_t>(queue, {bins});
}

}  // namespace

void bincount(const Queue& queue, const Expression& input, const AnyTensor& out) {
  if (!is_integer(input.type()) && input.type() != DType::Bool) {
    fail("bincount: it counts integers, not {}; use histogram", name(input.type()));
  }
  run("bincount", queue, input, std::nullopt, out);
}

Tensor<std::int64_t> bincount(const Queue& queue, const Expression& input, std::int64_t bins) {
  Tensor<std::int64_t> out = new_counts("bincount", queue, bins);
  bincount(queue, input, out);
  return out;
}

void histogram(const Queue& queue, const Expression& input, double low, double high, const AnyTensor& out) {
  if (input.type() > DType::E2M1) fail("histogram: it counts real numbers, not {}", name(input.type()));
  if (!(low < high) || !std::isfinite(high - low)) {
    fail("histogram: from {} to {} is not a finite, rising range", low, high);
  }
  // f32 must hold each value exactly, and tell the bins apart.
  const double bins_per_unit = static_cast<double>(out.size()) / (high - low);
  const auto is_normal = [](double x) { return std::isnormal(static_cast<float>(x)); };
  const bool is_narrow = is_float(input.type()) ? input.type() != DType::F64 : element_bytes(input.type()) < 4;
  const bool f32_will_do = is_narrow && out.size() <= 1 << 20 && is_normal(bins_per_unit) && is_normal(high - low);
  const DType type = f32_will_do || !queue.device().properties().features.float64 ? DType::F32 : DType::F64;
  run("histogram", queue, input, Scale{cast(low, type), cast(high, type), cast(bins_per_unit, type)}, out);
}

Tensor<std::int64_t> histogram(const Queue& queue, const Expression& input, double low, double high,
                               std::int64_t bins) {
  Tensor<std::int64_t> out = new_counts("histogram", queue, bins);
  histogram(queue, input, low, high, out);
  return out;
}

}  // namespace cubist::ops
