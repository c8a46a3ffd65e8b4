// Compaction in two passes: each cube counts a span of the mask, and then writes what it chose after what the earlier
// cubes counted. The spans are few, so each cube adds those counts up for itself.
#include <cubist/ops/compact.hpp>

#include <numeric>

#include "ops/scan/lanes.hpp"
#include "ops/scan/stream.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

using namespace scanning;

constexpr unsigned compact_items = 16;
constexpr unsigned compact_spans = 32;
/// It divides a span.
constexpr unsigned cpu_block = 1024;

void count_chosen(const Reader& mask, const Axes& all, Index span, Slice<unsigned> counts) {
  U32 count = 0;
  each_vector(mask, all, span, [&](const AnyVec& values) { count += vector_sum(cast<unsigned>(cast<bool>(values))); });
  const U32 total = cube_dim() == 1 ? count : cube_reduce(count, std::plus{});
  if_ (unit_pos() == 0) counts[cube_pos()] = total;
}

/// Where the chosen elements go: a row for each, with a column for each of the reader's expressions.
struct Sink {
  Reader columns;
  Slice<Any> data;
  Index first;
  Index capacity;
  U64 row_stride;
  U64 column_stride;

  void put(const Index& place, const std::vector<AnyVec>& loaded) const {
    Index at = first + place * cast<Index>(row_stride);
    for (const AnyVec& value : columns.compute(loaded, 1)) {
      data[at] = cast(value[0], data.type());
      at += cast<Index>(column_stride);
    }
  }
};

void write_chosen(const Reader& mask, const Axes& all, Index span, const std::optional<Slice<const unsigned>>& counts,
                  const Sink& sink, const std::optional<Slice<Any>>& total, unsigned items) {
  const auto no_bounds_checks = unchecked();
  Index next = 0;
  if (counts) {
    for (const Index i : range(Index(unit_pos()), cube_pos(), cube_dim())) next += (*counts)[i];
    if (cube_dim() > 1) next = cube_reduce(next, std::plus{});
  }
  const Index first = cube_pos() * span;
  const Index end = min(first + span, all.count());
  for (const Index tile : range(first, end, items * cube_dim())) {
    std::vector<Index> positions;
    std::vector<Bool> chosen;
    std::vector<std::vector<AnyVec>> loaded(items);
    for (unsigned i = 0; i < items; ++i) {
      positions.push_back(tile + cube_item_pos(i, items));
      const Bool is_set = cast<bool>(mask.read_one(all.offsets(min(positions[i], end - 1))));
      chosen.push_back(is_set & (positions[i] < end));
    }
    for (unsigned i = 0; i < items; ++i) loaded[i] = load_if(sink.columns, all.offsets(positions[i]), chosen[i]);
    const Compacted kept = cube_compact(chosen);
    for (unsigned i = 0; i < items; ++i) {
      const Index place = next + kept.places[i];
      if_ (chosen[i] & (place < sink.capacity)) sink.put(place, loaded[i]);
    }
    next += kept.count;
  }
  if (!total) return;
  if_ ((end == all.count()) & (unit_pos() == 0)) (*total)[0] = cast(next, total->type());
}

/// The same in a cube of one unit, which lists the chosen positions of a block without a branch on the mask.
void write_chosen_alone(const Reader& mask, const Axes& all, Index span, Slice<const unsigned> counts, const Sink& sink,
                        const std::optional<Slice<Any>>& total) {
  const auto no_bounds_checks = unchecked();
  Index next = 0;
  for (const Index i : range(cube_pos())) next += counts[i];
  const Index end = next + counts[cube_pos()];
  const Slice<unsigned> list = local<unsigned>(cpu_block);
  for (const Index block : range(cube_pos() * span, min(cube_pos() * span + span, all.count()), cpu_block)) {
    if_ (next >= min(end, sink.capacity)) break;
    U32 listed = 0;
    in_batches(cast<unsigned>(min(all.count() - block, cpu_block)), [&](const U32& first, unsigned size) {
      const auto chosen = tabulate(
          size, [&](unsigned i) { return cast<unsigned>(cast<bool>(mask.read_one(all.offsets(block + first + i)))); });
      for (unsigned i = 0; i < size; ++i) {
        list[listed] = first + i;
        listed += chosen[i];
      }
    });
    for (const Index i : range(min(Index(listed), sink.capacity - next))) {
      sink.put(next + i, sink.columns.load(all.offsets(block + list[i]), 1));
    }
    next += listed;
  }
  if (!total) return;
  if_ (cube_pos() == cube_count() - 1) (*total)[0] = cast(end, total->type());
}

using Columns = std::span<const Expression>;

/// One compaction, over a shape that is not empty.
class Compaction {
public:
  Compaction(const Queue& queue, const Expression& mask, const Dims& shape)
      : queue_(queue), mask_(mask), shape_(shape), spans_(queue.device(), element_count(shape), compact_spans) {}

  std::int64_t await_total() {
    count();
    const std::vector<unsigned> counts = queue_.read(counts_);
    return std::reduce(counts.begin(), counts.end(), std::int64_t{0});
  }

  void write(Columns columns, const AnyTensor& out, const std::optional<AnyBuffer>& total) {
    if (counts_.empty() && (spans_.count > 1 || spans_.units == 1)) count();
    Plan plan(shape_);
    const Plan::Source mask_source = plan.read(mask_);
    const Plan::Source column_source = plan.read(columns);
    const Group all = plan.group_in_order(all_axes);
    const Reader mask = plan.reader(mask_source, all, 1);
    const auto stride = [&](std::size_t axis) { return static_cast<std::uint64_t>(out.strides()[axis]); };
    const Sink sink{plan.reader(column_source, all, 1),
                    out.buffer(),
                    out.offset(),
                    out.shape()[0],
                    stride(0),
                    stride(out.rank() - 1)};
    if (spans_.units == 1) {
      return launch<write_chosen_alone>(queue_, spans_.grid(), mask, plan.axes(all), spans_.size, counts_, sink, total);
    }
    launch<write_chosen>(queue_, spans_.grid(), mask, plan.axes(all), spans_.size,
                         spans_.count > 1 ? std::optional(counts_) : std::nullopt, sink, total, compact_items);
  }

private:
  void count() {
    Plan plan(shape_);
    const Plan::Source mask = plan.read(mask_);
    const Group all = plan.group_in_order(all_axes);
    const unsigned width = stream_width(plan, all, plan.best_width(queue_.device()));
    counts_ = queue_.empty<unsigned>(spans_.count);
    launch<count_chosen>(queue_, spans_.grid(), plan.reader(mask, all, width), plan.axes(all), spans_.size, counts_);
  }

  const Queue& queue_;
  const Expression& mask_;
  const Dims& shape_;
  Spans spans_;
  Buffer<unsigned> counts_;
};

/// `result` is the new tensor's shape, but for its first extent.
AnyTensor into_new(const Queue& queue, Columns columns, const Expression& mask, const Dims& shape, DType type,
                   Dims result) {
  if (element_count(shape) == 0) return empty(queue, type, result);
  Compaction compaction(queue, mask, shape);
  result[0] = compaction.await_total();
  AnyTensor out = empty(queue, type, result);
  if (out.size() != 0) compaction.write(columns, out, std::nullopt);
  return out;
}

void into_given(const char* op, const Queue& queue, Columns columns, const Expression& mask, const Dims& shape,
                const AnyTensor& out, const AnyTensor& count) {
  if (count.size() != 1) fail("{}: the count is one integer, not a tensor of shape {}", op, count.shape().text());
  check_holds(op, count.type(), element_count(shape));
  if (overlaps(out, count)) fail("{}: the two outputs overlap", op);
  const auto is_written = [&](const Expression& input) { return overlaps(input, out) || overlaps(input, count); };
  if (is_written(mask)) return into_given(op, queue, columns, evaluate(queue, mask), shape, out, count);
  if (columns.size() == 1 && is_written(columns[0])) {
    const Expression copy = evaluate(queue, columns[0]);
    return into_given(op, queue, {&copy, 1}, mask, shape, out, count);
  }
  const AnyBuffer total = count.buffer().slice(count.offset(), 1);
  if (element_count(shape) == 0) return queue.fill(total.bytes(), std::byte{});
  Compaction(queue, mask, shape).write(columns, out, total);
}

std::vector<Expression> coordinates(const Dims& shape) {
  std::vector<Expression> each;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Dims strides;
    for (std::size_t other = 0; other < shape.size(); ++other) strides.push_back(other == axis ? 1 : 0);
    each.push_back(Expression::position(shape, strides));
  }
  return each;
}

}  // namespace

AnyTensor compact(const Queue& queue, const Expression& values, const Expression& mask) {
  return into_new(queue, {&values, 1}, mask, broadcast_shapes(values.shape(), mask.shape()), values.type(), {0});
}

void compact(const Queue& queue, const Expression& values, const Expression& mask, const AnyTensor& out,
             const AnyTensor& count) {
  check_output("compact", out, {out.size()});
  check_castable("compact", values.type(), out.type());
  into_given("compact", queue, {&values, 1}, mask, broadcast_shapes(values.shape(), mask.shape()), out, count);
}

Tensor<std::int64_t> nonzero(const Queue& queue, const Expression& mask) {
  return into_new(queue, coordinates(mask.shape()), mask, mask.shape(), DType::I64, {0, mask.rank()})
      .as<std::int64_t>();
}

void nonzero(const Queue& queue, const Expression& mask, const AnyTensor& out, const AnyTensor& count) {
  check_output("nonzero", out, {out.rank() == 0 ? 1 : out.shape()[0], mask.rank()});
  for (const std::int64_t extent : mask.shape()) check_holds("nonzero", out.type(), extent - 1);
  into_given("nonzero", queue, coordinates(mask.shape()), mask, mask.shape(), out, count);
}

}  // namespace cubist::ops
