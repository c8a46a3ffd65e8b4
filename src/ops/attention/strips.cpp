// Attention on a CPU. A strip is as many queries as fill two registers, one in each lane. So both products broadcast
// single keys and values, which need no transposing, and the softmax never crosses lanes. A cube takes several strips
// through the keys, a block at a time.
#include <numeric>

#include "ops/attention/problem.hpp"

namespace cubist::ops::attending {
namespace {

struct StripShape {
  unsigned lanes;        ///< The queries in a strip.
  unsigned tile;         ///< The keys, or columns of values, whose sums stay in registers together.
  unsigned block;        ///< The keys that are converted at once: a multiple of `tile`.
  unsigned most_strips;  ///< In a cube.
};

/// An odd number of cache lines, so that a column is spread over all the cache's sets.
unsigned pitch_of(unsigned size) { return ((size + 15) / 16 | 1) * 16; }

/// One cube's work.
class Strips {
public:
  Strips(const Problem& problem, const StripShape& shape, const U32& batch, const U32& head, const I32& first_query)
      : problem_(problem),
        shape_(shape),
        batch_(batch),
        head_(head),
        first_query_(first_query),
        key_count_(problem.key_count(batch)),
        queries_(strip_array(shape.most_strips * problem.keys.size())),
        sums_(strip_array(shape.most_strips * problem.values.size())),
        peaks_(strip_array(shape.most_strips)),
        totals_(strip_array(shape.most_strips)),
        weights_(strip_array(shape.block)),
        keys_(shared<float>(std::int64_t{shape.block} * pitch_of(problem.keys.size()), Alignment{64})),
        values_(shared<float>(std::int64_t{shape.block} * pitch_of(problem.values.size()), Alignment{64})) {}

  void run(const U32& strips) const {
    for (auto strip : range(strips)) start(strip);
    const I32 end = key_limit(strips - 1);
    for (auto first_key : range(0, end, static_cast<int>(shape_.block))) {
      convert(problem_.keys, keys_, first_key, end);
      convert(problem_.values, values_, first_key, end);
      for (auto strip : range(strips)) {
        const I32 count = min(key_limit(strip) - first_key, shape_.block);
        if_ (count <= 0) continue;
        const Vec<float> peak = score(strip, first_key, cast<unsigned>(count));
        accumulate(strip, peak, cast<unsigned>(count));
      }
    }
    for (auto strip : range(strips)) finish(strip);
  }

private:
  Slice<Vec<float>> strip_array(unsigned count) const { return shared<Vec<float>>(count, shape_.lanes, Alignment{64}); }
  Vec<float> all(float value) const { return splat<float>(value, shape_.lanes); }
  I32 first_query(const U32& strip) const { return first_query_ + cast<int>(strip * shape_.lanes); }
  /// Lanes past the last query repeat it.
  I32 query(const U32& strip, unsigned lane) const {
    const I32 wanted = first_query(strip) + lane;
    return min(wanted, problem_.query_count() - 1);
  }
  I32 key_limit(const U32& strip) const { return problem_.key_limit(query(strip, shape_.lanes - 1), key_count_); }

  void start(const U32& strip) const {
    const auto no_bounds_checks = unchecked();
    const Rows<const Any>& from = problem_.queries;
    const Index start = from.start(batch_, head_);
    const auto rows = each(shape_.lanes, [&](unsigned lane) { return from.row(start, query(strip, lane)); });
    const unsigned width = std::gcd(from.size(), 4U);
    for (auto column : range(0U, from.size(), width).never_unroll()) {
      const auto parts =
          each(shape_.lanes, [&](unsigned i) { return cast<float>(load(from, rows[i], column, width)); });
      for (unsigned i = 0; i < width; ++i) {
        const Vec<float> lanes = concat(each(shape_.lanes, [&](unsigned lane) { return parts[lane][i]; }));
        queries_[strip * from.size() + column + i] = lanes * problem_.scale;
      }
    }
    for (auto column : range(problem_.values.size())) sums_[strip * problem_.values.size() + column] = all(0);
    peaks_[strip] = all(no_peak);
    totals_[strip] = all(0);
  }

  /// Copies a block's rows as f32, and repeats the last to fill its tile.
  void convert(const Rows<const Any>& from, const Slice<float>& to, const I32& first_key, const I32& end) const {
    const auto no_bounds_checks = unchecked();
    const Index start = from.start(batch_, head_ / problem_.group);
    const I32 count = min(end - first_key + (shape_.tile - 1), shape_.block);
    for (auto i : range(count).never_unroll()) {
      const Vec<float> row = cast<float>(load(from, from.row(start, min(first_key + i, end - 1)), 0, from.size()));
      vectorized(to.slice(i * pitch_of(from.size())), from.size())[0] = row;
    }
  }

  /// `sums[i] += lanes[first_lanes + n] * scalars[first_scalar + n * along + i * across]`, for each n below `depth`.
  static void multiply(std::vector<Vec<float>>& sums, const Slice<Vec<float>>& lanes, const U32& first_lanes,
                       const Slice<float>& scalars, const U32& first_scalar, const U32& depth, unsigned along,
                       unsigned across) {
    const auto no_bounds_checks = unchecked();
    for (auto n : range(depth)) {
      const Vec<float> factor = lanes[first_lanes + n];
      const U32 at = first_scalar + n * along;
      for (unsigned i = 0; i < sums.size(); ++i) sums[i] = fma(factor, scalars[at + i * across], sums[i]);
    }
  }

  /// Leaves the block's scores in `weights_`, and gives the highest so far.
  Vec<float> score(const U32& strip, const I32& first_key, const U32& count) const {
    const unsigned size = problem_.keys.size(), pitch = pitch_of(size);
    const Vec<int> wanted = counting(first_query(strip), shape_.lanes);
    const Vec<int> queries = min(wanted, problem_.query_count() - 1);
    const I32 lowest_limit = problem_.key_limit(first_query(strip), key_count_);
    Vec<float> peak = peaks_[strip];
    for (auto first : range(0U, count, shape_.tile)) {
      auto scores = each(shape_.tile, [&](unsigned) { return all(0); });
      multiply(scores, queries_, strip * size, keys_, first * pitch, size, 1, pitch);
      const I32 key = first_key + cast<int>(first);
      for (unsigned i = 0; i < shape_.tile; ++i) {
        scores[i] = problem_.adjusted(scores[i], {batch_, head_, queries, splat(key + i, 1), key_count_});
      }
      const auto no_bounds_checks = unchecked();
      if_ (key + shape_.tile > lowest_limit) {
        const Vec<int> seen = problem_.key_limit(queries, key_count_) - key;
        for (unsigned i = 0; i < shape_.tile; ++i) scores[i] = select(seen > i, scores[i], hidden);
      }
      for (unsigned i = 0; i < shape_.tile; ++i) {
        weights_[first + i] = scores[i];
        peak = higher(peak, scores[i]);
      }
    }
    return peak;
  }

  void accumulate(const U32& strip, const Vec<float>& peak, const U32& count) const {
    const auto no_bounds_checks = unchecked();
    const Vec<float> decay = problem_.weights(peaks_[strip] - peak);
    peaks_[strip] = peak;
    Vec<float> total = all(0);
    for (auto i : range(count)) {
      const Vec<float> weight = problem_.weights(weights_[i] - peak);
      weights_[i] = weight;
      total += weight;
    }
    totals_[strip] = fma(totals_[strip], decay, total);

    const unsigned size = problem_.values.size(), rest = size % shape_.tile;
    const auto add_columns = [&](const U32& first, unsigned columns) {
      const U32 kept = strip * size + first;
      auto sums = each(columns, [&](unsigned i) { return sums_[kept + i] * decay; });
      multiply(sums, weights_, 0, values_, first, count, pitch_of(size), 1);
      for (unsigned i = 0; i < columns; ++i) sums_[kept + i] = sums[i];
    };
    for (auto first : range(0U, size - rest, shape_.tile).never_unroll()) add_columns(first, shape_.tile);
    if (rest > 0) add_columns(size - rest, rest);
  }

  void finish(const U32& strip) const {
    const auto no_bounds_checks = unchecked();
    const Rows<Any>& to = problem_.out;
    const Vec<float> factor = normalizer(totals_[strip]);
    const Index start = to.start(batch_, head_);
    const auto rows = each(shape_.lanes, [&](unsigned lane) { return to.row(start, query(strip, lane)); });
    const unsigned width = std::gcd(to.size(), 4U);
    for (auto column : range(0U, to.size(), width).never_unroll()) {
      const auto parts = each(width, [&](unsigned i) { return sums_[strip * to.size() + column + i] * factor; });
      for (unsigned lane = 0; lane < shape_.lanes; ++lane) {
        store(to, rows[lane], column, concat(each(width, [&](unsigned i) { return parts[i][lane]; })));
      }
    }
  }

  const Problem& problem_;
  StripShape shape_;
  U32 batch_, head_;
  I32 first_query_, key_count_;
  Slice<Vec<float>> queries_, sums_, peaks_, totals_, weights_;
  Slice<float> keys_, values_;
};

void attention_strips(const Problem& problem, StripShape shape, U32 strips, U32 cubes_for_head) {
  const Index whole_head = cube_pos() / cubes_for_head;
  const Index heads = problem.queries.tensor.shape(1);
  const Index batch = whole_head / heads;
  if_ (batch >= problem.batch_count()) return;
  const U32 first_strip = from_both_ends(cast<unsigned>(cube_pos() % cubes_for_head), cubes_for_head) * strips;
  const U32 all_strips = (cast<unsigned>(problem.query_count()) + (shape.lanes - 1)) / shape.lanes;
  const U32 batch_number = cast<unsigned>(batch), head = cast<unsigned>(whole_head % heads);
  const Strips work(problem, shape, batch_number, head, cast<int>(first_strip * shape.lanes));
  work.run(min(strips, all_strips - first_strip));
}

}  // namespace

void attend_in_strips(const Queue& queue, const Request& request) {
  const DeviceProperties& device = queue.device().properties();
  const unsigned sizes = request.size() + request.value_size();
  // Only the widest vectors come with 32 registers.
  StripShape shape{
      .lanes = device.load_bytes / 2, .tile = device.load_bytes >= 64 ? 12U : 6U, .block = 0, .most_strips = 0};
  shape.block = sizes <= 256 ? 96 : 48;
  const unsigned block_floats = shape.block * (pitch_of(request.size()) + pitch_of(request.value_size()) + shape.lanes);
  const std::size_t room = (device.max_shared_bytes - 1024) / sizeof(float) - block_floats;
  shape.most_strips = std::min(static_cast<unsigned>(room / (sizes + 2)), 256U) / shape.lanes;

  const std::int64_t heads = request.batch() * request.heads(),
                     all_strips = ceil_div(request.query_count(), shape.lanes);
  const std::int64_t wanted =
      std::max(ceil_div(all_strips, shape.most_strips), ceil_div(4LL * device.processors, heads));
  const std::int64_t strips = ceil_div(all_strips, wanted), cubes_for_head = ceil_div(all_strips, strips);
  launch<attention_strips>(queue, grid_of(queue.device(), heads * cubes_for_head, 1),
                           Problem::of(request, queue.device()), shape, static_cast<unsigned>(strips),
                           static_cast<unsigned>(cubes_for_head));
}

}  // namespace cubist::ops::attending
