// A team of units takes one span of a row: it finds the span's greatest magnitude, and encodes it with the scale that
// follows. A span is a block, or any stretch of a row if the scale does not depend on it.
#include <cubist/ops/cube_reduce.hpp>
#include <cubist/ops/reduce.hpp>

#include <deque>
#include <numeric>

#include "ops/divisor.hpp"
#include "ops/plan.hpp"
#include "ops/quantize/codec.hpp"

namespace cubist::ops {
namespace {

using namespace quantization;

/// With a tensor scale, the greatest block scale is about this, which is the greatest e4m3.
constexpr float greatest_block_scale = 448;

constexpr std::int64_t gpu_units = 128;
constexpr std::int64_t gpu_loads = 2;      ///< Of the widest kind, that make one vector.
constexpr std::int64_t gpu_elements = 16;  ///< That a unit should have, to be worth a scale's arithmetic.
constexpr std::int64_t gpu_held_elements = 32;
constexpr std::int64_t cpu_registers = 2;  ///< That make one vector.
constexpr std::int64_t cpu_span = 4096;
constexpr std::int64_t cpu_held_elements = 64;
constexpr std::int64_t cpu_batch = 8;
constexpr std::int64_t cpu_batch_elements = 256;

/// How the work is divided.
struct Division {
  unsigned span;  ///< 0 for a whole row.
  unsigned members;
  /// The vectors that each member holds; or 0 if it loops over them, and reads each twice.
  unsigned held;
  /// The spans that each team takes. A CPU works out their scales together, as one vector.
  unsigned batch;
  bool has_tails;  ///< A row may end inside a vector.
  bool is_exact;   ///< The members' vectors fill each span.
  bool is_gpu_shaped;
};

struct Scaling {
  bool is_kept;
  std::int64_t block;  ///< The scheme's.
  Slice<Any> scales;
  Table peaks;  ///< The greatest magnitude for each scale, unless a span is all that it covers.
  std::optional<Slice<float>> tensor_scale;
  Table tensor_peak;  ///< If the tensor scale is to be set.
};

struct Job {
  Division division;
  Encoder encode;
  Scaling scaling;
  Slice<std::uint8_t> codes;
  Index spans, columns, bytes_per_row;
  std::optional<Divisor> spans_per_row;  ///< None if there is one row.
};

/// The greater of two magnitudes, with NaN above all. That is also the order of their bits, which a CPU is quicker at.
Vec<float> greater(const Vec<float>& a, const Vec<float>& b, bool is_gpu_shaped) {
  return is_gpu_shaped ? max_nan(a, b) : reinterpret<float>(max(reinterpret<int>(a), reinterpret<int>(b)));
}

/// One member's part of a span.
class Part {
public:
  /// Past the last span, it takes that again.
  Part(const Reader& in, const Axes& rows, const Axes& columns, const Job& job, const Index& span, const U32& member)
      : in_(in),
        job_(job),
        width_(in.width()),
        span_(min(span, job.spans - 1)),
        row_(job.spans_per_row ? span_ / *job.spans_per_row : Index(0)),
        first_((job.spans_per_row ? span_ - row_ * job.spans_per_row->value() : span_) * job.division.span),
        end_(job.division.span == 0 ? job.columns : min(first_ + job.division.span, job.columns)),
        own_(first_ + member * width_),
        row_start_(rows.offsets(row_)),
        step_(columns.stride()) {}

  Index scale_place() const {
    return job_.scaling.block > 0 ? span_ : job_.scaling.block == Scheme::whole_row ? row_ : Index(0);
  }
  /// Whether its span is the first that has its scale.
  Bool starts_scale() const {
    return job_.scaling.block > 0 ? Bool(true) : (job_.scaling.block == Scheme::whole_row ? first_ : span_) == 0;
  }

  /// Calls `body(column, values)` for each of its vectors.
  template <class Body>
  void for_each_vector(Body body) {
    const unsigned stride = job_.division.members * width_;
    if (job_.division.held == 0) {
      for (const Index column : range(own_, end_, stride)) body(column, load(column));
    }
    while (held_.size() < job_.division.held) held_.push_back(load(own_ + held_.size() * stride));
    for (std::size_t i = 0; i < held_.size(); ++i) body(own_ + i * stride, held_[i]);
  }

  void store(const Index& column, const Vec<std::uint8_t>& bytes) const {
    const unsigned per_byte = codes_per_byte(job_.encode.code);
    const Index at = row_ * job_.bytes_per_row + column / per_byte;
    if (!job_.division.has_tails) {
      if_ (job_.division.is_exact ? Bool(true) : column < end_) {
        vectorized(job_.codes, bytes.width())[at / bytes.width()] = bytes;
      }
      return;
    }
    if_ (is_whole(column)) {
      vectorized(job_.codes.slice(at), bytes.width())[0] = bytes;
    } else {
      for (unsigned i = 0; i < bytes.width(); ++i) {
        if_ (column + i * per_byte < end_) job_.codes[at + i] = bytes[i];
      }
    }
  }

private:
  /// Where rows have tails, a GPU takes every element on its own anyway, and so need not branch.
  Bool is_whole(const Index& column) const {
    return job_.division.is_gpu_shaped ? Bool(false) : column + width_ <= end_;
  }

  /// Past the span's end, a whole vector repeats the last one, and the rest of a tail is 0.
  Vec<float> load(const Index& column) const {
    const auto read = [&](const Index& at) { return cast<float>(in_.read(row_start_ + step_ * at)); };
    if (!job_.division.has_tails) return read(job_.division.is_exact ? column : min(column, end_ - width_));
    Vec<float> values = splat(0.0F, width_);
    if_ (is_whole(column)) {
      values = read(column);
    } else {
      values = vector_of(width_, [&](unsigned i) {
        const F32 value = cast<float>(in_.read_one(row_start_ + step_ * min(column + i, end_ - 1)));
        return select(column + i < end_, value, 0);
      });
    }
    return values;
  }

  const Reader& in_;
  const Job& job_;
  unsigned width_;
  Index span_, row_, first_, end_, own_;
  Offsets row_start_, step_;
  std::vector<Vec<float>> held_;
};

/// The greatest magnitude of each part's span.
Vec<float> peaks_of(std::deque<Part>& parts, unsigned width, const Division& division) {
  const auto combine = [&](const Vec<float>& a, const Vec<float>& b) { return greater(a, b, division.is_gpu_shaped); };
  std::deque<Vec<float>> groups;
  for (Part& part : parts) {
    Vec<float>& peaks = groups.emplace_back(splat(0.0F, width));
    part.for_each_vector([&](const Index&, const Vec<float>& values) { peaks = combine(peaks, abs(values)); });
  }
  // Each step halves what is left of each part, and joins pairs of groups so that the vectors stay full.
  for (unsigned each = width; each > 1; each /= 2) {
    std::deque<Vec<float>> joined;
    for (std::size_t i = 0; i < groups.size(); i += 2) {
      const Vec<float> pair = groups.size() == 1 ? groups[0] : concat(groups[i], groups[i + 1]);
      const auto half = [&](unsigned first) {
        return vector_of(pair.width() / 2,
                         [&](unsigned k) { return pair[k / (each / 2) * each + first + k % (each / 2)]; });
      };
      joined.push_back(combine(half(0), half(each / 2)));
    }
    groups.swap(joined);
  }
  return division.members == 1 ? concat(groups) : cube_reduce(concat(groups), combine, {division.members});
}

/// The tensor scale, which one unit stores if it is new; or 1.
F32 tensor_scale_of(const Job& job) {
  const Scaling& scaling = job.scaling;
  if (!scaling.tensor_peak) return scaling.tensor_scale ? (*scaling.tensor_scale)[0] : F32(1);
  const F32 wanted = cast<float>((*scaling.tensor_peak)[0]) / (job.encode.limit() * greatest_block_scale);
  const F32 scale = cast<float>(scale_from(max_nan(wanted, 0x1p-100F), DType::F32)[0]);
  if_ ((cube_pos() == 0) & (unit_pos() == 0)) (*scaling.tensor_scale)[0] = scale;
  return scale;
}

void quantize_spans(const Reader& in, const Axes& rows, const Axes& columns, const Job& job) {
  const Scaling& scaling = job.scaling;
  const Division& division = job.division;
  const Index first_span =
      (cube_pos() * (cube_dim() / division.members) + unit_pos() / division.members) * division.batch;
  const U32 member = unit_pos() % division.members;
  std::deque<Part> parts;
  for (unsigned i = 0; i < division.batch; ++i) parts.emplace_back(in, rows, columns, job, first_span + i, member);

  const auto no_bounds_checks = unchecked();
  const auto of_each_part = [&](const auto& table) {
    return vector_of(division.batch, [&](unsigned i) { return table[parts[i].scale_place()]; });
  };
  const F32 tensor_scale = tensor_scale_of(job);
  const auto measured = [&] {
    const Vec<float> peaks =
        scaling.peaks ? cast<float>(of_each_part(*scaling.peaks)) : peaks_of(parts, in.width(), division);
    const Vec<float> wanted = peaks / job.encode.limit();
    return scale_from(scaling.tensor_scale ? wanted / tensor_scale : wanted, scaling.scales.type());
  };
  const AnyVec scales = scaling.is_kept ? of_each_part(scaling.scales) : measured();
  const Vec<float> whole = scaling.tensor_scale ? cast<float>(scales) * tensor_scale : cast<float>(scales);
  const Vec<float> inverses = select(abs(whole) < 0x1p-126F, 0, 1 / whole);

  for (unsigned i = 0; i < division.batch; ++i) {
    Part& part = parts[i];
    if_ (first_span + i < job.spans) {
      if_ (scaling.is_kept ? Bool(false) : part.starts_scale() & (member == 0))
        scaling.scales[part.scale_place()] = scales[i];
      part.for_each_vector(
          [&](const Index& column, const Vec<float>& values) { part.store(column, job.encode(values * inverses[i])); });
    }
  }
}

/// The elements that a unit reads as one vector.
unsigned choose_width(const Device& device, const Plan& plan, const Group& columns, const Scheme& scheme) {
  unsigned width = cpu_registers * device.properties().load_bytes / sizeof(float);
  if (is_gpu_shaped(device)) {
    const unsigned best = plan.best_width(device);
    width = plan.whole_width(columns, std::clamp<unsigned>(gpu_loads * best, 4, 32));
  }
  if (scheme.block > 0) width = std::gcd(width, scheme.block);
  return std::max(width, codes_per_byte(scheme.code));
}

std::int64_t rounded_up_to_power(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

/// `span` is 0 for a whole row. With none, it is chosen here.
Division divide(const Device& device, std::optional<std::int64_t> span, std::int64_t columns, std::int64_t width) {
  const bool is_gpu = is_gpu_shaped(device);
  const std::int64_t each = std::max(width, width < 4 ? gpu_elements / 2 : gpu_elements);
  // Up to a plane's worth, but short enough that a row's last span leaves few units idle.
  if (!span) span = is_gpu ? each * rounded_up_to_power(std::min(ceil_div(columns, 8 * each), 32L)) : cpu_span;
  const bool is_row = *span == 0, has_tails = columns % width != 0;
  const std::int64_t length = is_row ? columns : *span;
  const std::int64_t most_members = std::bit_floor(std::min(device.properties().max_units, 512U));
  const std::int64_t members = is_gpu ? std::min(rounded_up_to_power(ceil_div(length, each)), most_members) : 1;

  std::int64_t held = ceil_div(length, members * width);
  if (is_row) held = is_gpu ? rounded_up_to_power(held) : 0;
  if (held * width > (is_gpu ? gpu_held_elements : cpu_held_elements)) held = 0;
  std::int64_t batch = 1;
  while (!is_gpu && held > 0 && !has_tails && batch < cpu_batch && 2 * batch * length <= cpu_batch_elements) batch *= 2;
  const bool is_exact =
      !has_tails && (held == 0 || (!is_row && held * members * width == length && columns % length == 0));
  const auto small = [](std::int64_t count) { return static_cast<unsigned>(count); };
  return {small(*span), small(members), small(held), small(batch), has_tails, is_exact, is_gpu};
}

/// The greatest magnitudes over these axes, as f32.
Table reduced_peaks(const Queue& queue, const Expression& input, const ReducedAxes& axes, const Dims& shape) {
  const AnyTensor peaks = empty(queue, DType::F32, shape);
  max_abs(queue, input, axes, peaks);
  return peaks.buffer();
}

Scaling scaling_of(const Queue& queue, const Expression& input, Keep keep, const Quantized& out) {
  const Scheme& scheme = out.scheme();
  Scaling scaling{keep == Keep::AllScales, scheme.block, out.scales()};
  if (scheme.tensor_scale) scaling.tensor_scale.emplace(out.tensor_scale());
  if (scheme.tensor_scale && keep == Keep::Nothing)
    scaling.tensor_peak.emplace(*reduced_peaks(queue, input, every_axis, {}));
  const bool has_few_long_rows = out.columns() > 1 << 16 && out.rows() < 2 * queue.device().properties().processors;
  if (scaling.is_kept) return scaling;
  if (scheme.block == Scheme::whole_tensor) {
    scaling.peaks.emplace(*reduced_peaks(queue, input, every_axis, {}));
  } else if (scheme.block == Scheme::whole_row && has_few_long_rows) {
    Dims shape = out.shape();
    shape[shape.size() - 1] = 1;
    scaling.peaks.emplace(*reduced_peaks(queue, input, -1, shape));
  }
  return scaling;
}

/// An empty tensor's scales are 1.
void scale_nothing(const Queue& queue, Keep keep, const Quantized& out) {
  const Expression one = Expression::scalar(F32(1));
  if (keep != Keep::AllScales) evaluate(queue, one, AnyTensor(out.scales(), {out.scales().size()}));
  if (keep == Keep::Nothing && out.scheme().tensor_scale) queue.fill(out.tensor_scale(), 1);
}

void encode(const Queue& queue, const Expression& input, Keep keep, const Quantized& out) {
  if (input.size() == 0) return scale_nothing(queue, keep, out);
  const Scheme& scheme = out.scheme();
  Plan plan(input.shape());
  const Plan::Source source = plan.read(input);
  const AxisSet last = input.rank() == 0 ? 0 : 1U << (input.rank() - 1);
  const std::int64_t unit = scheme.block > 0 ? scheme.block : codes_per_byte(scheme.code);
  const bool is_one_row =
      scheme.block != Scheme::whole_row && out.columns() % unit == 0 && plan.group_in_order(all_axes).rank() == 1;
  const Group rows = plan.group_in_order(is_one_row ? 0 : ~last);
  const Group columns = plan.group_in_order(is_one_row ? all_axes : last);
  // A tiled copy reads across the grain much faster.
  if (!plan.operands().empty() && std::abs(plan.stride(plan.heaviest(), columns)) > 4 && input.size() >= 1 << 16) {
    return encode(queue, evaluate(queue, input), keep, out);
  }

  const Scaling scaling = scaling_of(queue, input, keep, out);
  const unsigned width = choose_width(queue.device(), plan, columns, scheme);
  const bool is_free = scheme.block <= 0 && (scaling.is_kept || scaling.peaks);
  const auto wanted = is_free ? std::nullopt : std::optional(std::max(scheme.block, 0L));
  const Division division = divide(queue.device(), wanted, columns.count(), width);
  const std::int64_t spans = division.span == 0 ? 1 : ceil_div(columns.count(), division.span);
  const Job job{division,
                {scheme.code, scheme.full_range, if_any(scheme.table)},
                scaling,
                out.codes(),
                rows.count() * spans,
                columns.count(),
                out.bytes_per_row(),
                is_one_row ? std::nullopt : std::optional<Divisor>(spans)};
  const unsigned units = division.is_gpu_shaped ? std::max<unsigned>(division.members, gpu_units) : 1;
  launch<quantize_spans>(
      queue, grid_of(queue.device(), ceil_div(rows.count() * spans, units / division.members * division.batch), units),
      plan.reader(source, columns, width), plan.axes(rows), plan.axes(columns), job);
}

void check_input(const Expression& input) {
  if (input.type() > DType::E2M1) fail("quantize: the elements must be real, not {}", name(input.type()));
}

}  // namespace

Quantized quantize(const Queue& queue, const Expression& input, const Scheme& scheme) {
  check_input(input);
  Quantized out(queue, scheme, input.shape());
  encode(queue, input, Keep::Nothing, out);
  return out;
}

void quantize(const Queue& queue, const Expression& input, const Quantized& out) {
  quantize(queue, input, Keep::Nothing, out);
}

void quantize(const Queue& queue, const Expression& input, Keep keep, const Quantized& out) {
  check_input(input);
  if (out.shape() != input.shape()) {
    fail("quantize: the output has the shape {}, not {}", out.shape().text(), input.shape().text());
  }
  const auto reads = [&](const AnyBuffer& buffer) { return overlaps(input, AnyTensor(buffer, {buffer.size()})); };
  if (reads(out.codes()) || reads(out.scales()) || reads(out.tensor_scale())) {
    return encode(queue, evaluate(queue, input), keep, out);
  }
  encode(queue, input, keep, out);
}

}  // namespace cubist::ops
