// A team of units takes one span of a row: it finds the span's greatest magnitude, and encodes it with the scale that
// follows. A span is a block, or any stretch of a row if the scale does not depend on it.
#include <cubist/ops/cube_reduce.hpp>
#include <cubist/ops/reduce.hpp>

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
constexpr std::int64_t gpu_elements = 16;  ///< That a unit should have.
constexpr std::int64_t cpu_units = 1;
constexpr std::int64_t cpu_registers = 2;

/// How the work is divided.
struct Division {
  unsigned span;  ///< 0 for a whole row.
  unsigned members;
  /// The vectors that each member holds; or 0 if it loops over them, and reads each twice.
  unsigned held;
  bool has_tails;  ///< A row may end inside a vector.
  bool is_exact;   ///< The members' vectors fill each span.
  bool is_gpu_shaped;
};

struct Scaling {
  enum class Source : std::uint8_t { Span, Peaks, Kept };

  Source source;
  std::int64_t block;  ///< The scheme's.
  Slice<Any> scales;
  Table peaks;  ///< The greatest magnitude for each scale.
  std::optional<Slice<float>> tensor_scale;
  Table tensor_peak;  ///< If the tensor scale is to be set.
};

struct Job {
  Division division;
  Encoder encode;
  Scaling scaling;
  Slice<std::uint8_t> codes;
  Index teams, columns, bytes_per_row;
  std::optional<Divisor> spans_per_row;  ///< None if there is one row.
};

/// The bits of magnitudes are in the magnitudes' order, with NaN above all.
Vec<int> magnitude_bits(const Vec<float>& values) { return reinterpret<int>(values) & 0x7fffffff; }

I32 greatest_of(const Vec<int>& values) {
  const unsigned half = values.width() / 2;
  return half == 0 ? values[0] : greatest_of(max(extract(values, 0, half), extract(values, half, half)));
}

/// One member's part of a span.
class Part {
public:
  Part(const Reader& in, const Axes& rows, const Axes& columns, const Job& job, const Index& team, const U32& member)
      : in_(in),
        job_(job),
        width_(in.width()),
        row_(job.spans_per_row ? team / *job.spans_per_row : Index(0)),
        first_((job.spans_per_row ? team - row_ * job.spans_per_row->value() : team) * job.division.span),
        end_(job.division.span == 0 ? job.columns : min(first_ + job.division.span, job.columns)),
        own_(first_ + member * width_),
        row_start_(rows.offsets(row_)),
        step_(columns.stride()) {}

  const Index& row() const { return row_; }
  const Index& first() const { return first_; }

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
    const auto no_bounds_checks = unchecked();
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
  Index row_, first_, end_, own_;
  Offsets row_start_, step_;
  std::vector<Vec<float>> held_;
};

F32 peak_of(Part& part, unsigned width, unsigned members) {
  Vec<int> peaks = splat(0, width);
  part.for_each_vector([&](const Index&, const Vec<float>& values) { peaks = max(peaks, magnitude_bits(values)); });
  const auto greater = [](const I32& a, const I32& b) { return max(a, b); };
  const I32 own = greatest_of(peaks);
  return reinterpret<float>(members == 1 ? own : cube_reduce(own, greater, {members}));
}

void quantize_spans(const Reader& in, const Axes& rows, const Axes& columns, const Job& job) {
  const Scaling& scaling = job.scaling;
  const unsigned members = job.division.members;
  const Index number = cube_pos() * (cube_dim() / members) + unit_pos() / members;
  const U32 member = unit_pos() % members;
  const Bool is_live = number < job.teams;
  const Index team = min(number, job.teams - 1);
  Part part(in, rows, columns, job, team, member);

  F32 tensor_scale = 1;
  if (scaling.tensor_peak) {
    const F32 wanted = cast<float>((*scaling.tensor_peak)[0]) / (job.encode.limit() * greatest_block_scale);
    tensor_scale = cast<float>(scale_from(max_nan(wanted, 0x1p-100F), DType::F32));
    if_ ((number == 0) & (member == 0)) (*scaling.tensor_scale)[0] = tensor_scale;
  } else if (scaling.tensor_scale) {
    tensor_scale = (*scaling.tensor_scale)[0];
  }

  const Index place = scaling.block > 0 ? team : scaling.block == Scheme::whole_row ? part.row() : Index(0);
  Any scale = cast(1, scaling.scales.type());
  if (scaling.source == Scaling::Source::Kept) {
    scale = scaling.scales[place];
  } else {
    const F32 peak = scaling.peaks ? cast<float>((*scaling.peaks)[place]) : peak_of(part, in.width(), members);
    const F32 wanted = peak / job.encode.limit();
    scale = scale_from(scaling.tensor_scale ? wanted / tensor_scale : wanted, scaling.scales.type());
    const Bool is_first = scaling.block > 0                    ? Bool(true)
                          : scaling.block == Scheme::whole_row ? part.first() == 0
                                                               : team == 0;
    if_ (is_live & is_first & (member == 0)) scaling.scales[place] = scale;
  }

  const F32 whole = scaling.tensor_scale ? cast<float>(scale) * tensor_scale : cast<float>(scale);
  const F32 inverse = select(abs(whole) < 0x1p-126F, 0, 1 / whole);
  part.for_each_vector([&](const Index& column, const Vec<float>& values) {
    const Vec<std::uint8_t> bytes = job.encode(values * inverse);
    if_ (is_live) part.store(column, bytes);
  });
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

/// `span` is 0 for a whole row, and negative for whatever suits.
Division divide(const Device& device, std::int64_t span, std::int64_t columns, unsigned width) {
  const bool is_gpu = is_gpu_shaped(device);
  const std::uint64_t each = std::max<std::uint64_t>(width, width < 4 ? 8 : gpu_elements);
  if (span < 0)
    span =
        is_gpu
            ? static_cast<std::int64_t>(each * std::bit_ceil(std::min<std::uint64_t>(ceil_div(columns, 8 * each), 32)))
            : 4096;
  const auto length = static_cast<std::uint64_t>(span == 0 ? columns : span);
  const std::uint64_t most_members = std::bit_floor(std::min(device.properties().max_units, 512U));
  const std::uint64_t members = is_gpu ? std::min(std::bit_ceil((length + each - 1) / each), most_members) : 1;
  std::uint64_t held = (length + members * width - 1) / (members * width);
  if (span == 0) held = std::bit_ceil(held);
  if (held * width > (is_gpu ? 32 : span == 0 ? 0 : 64)) held = 0;
  return {static_cast<unsigned>(span),
          static_cast<unsigned>(members),
          static_cast<unsigned>(held),
          columns % width != 0,
          columns % width == 0 && (held == 0 || (span > 0 && held * members * width == length && columns % span == 0)),
          is_gpu};
}

/// The greatest magnitudes over these axes, as f32.
Table peaks_of(const Queue& queue, const Expression& input, const ReducedAxes& axes, const Dims& shape) {
  const AnyTensor peaks = empty(queue, DType::F32, shape);
  max_abs(queue, input, axes, peaks);
  return peaks.buffer();
}

Scaling scaling_of(const Queue& queue, const Expression& input, Keep keep, const Quantized& out) {
  const Scheme& scheme = out.scheme();
  Scaling scaling{Scaling::Source::Span, scheme.block, out.scales()};
  if (scheme.tensor_scale) scaling.tensor_scale.emplace(out.tensor_scale());
  if (scheme.tensor_scale && keep == Keep::Nothing)
    scaling.tensor_peak.emplace(*peaks_of(queue, input, every_axis, {}));
  const bool has_few_long_rows = out.columns() > 1 << 16 && out.rows() < 2 * queue.device().properties().processors;
  if (keep == Keep::AllScales) {
    scaling.source = Scaling::Source::Kept;
  } else if (scheme.block == Scheme::whole_tensor) {
    scaling.peaks.emplace(*peaks_of(queue, input, every_axis, {}));
  } else if (scheme.block == Scheme::whole_row && has_few_long_rows) {
    Dims shape = out.shape();
    shape[shape.size() - 1] = 1;
    scaling.peaks.emplace(*peaks_of(queue, input, -1, shape));
  }
  if (scaling.peaks) scaling.source = Scaling::Source::Peaks;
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
  const std::int64_t wanted = scheme.block > 0 ? scheme.block : scaling.source == Scaling::Source::Span ? 0 : -1;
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
  const unsigned units = division.is_gpu_shaped ? std::max<unsigned>(division.members, gpu_units) : cpu_units;
  launch<quantize_spans>(queue,
                         grid_of(queue.device(), ceil_div(rows.count() * spans, units / division.members), units),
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
