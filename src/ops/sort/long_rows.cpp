// Radix sorts of long rows, from the least significant digit up. Each pass cuts a row into tiles, and a tile's keys of
// one digit go after those of lesser digits and of earlier tiles. Where cubes may wait for each other, a tile learns
// that by looking back (Onesweep). Elsewhere, the tiles are counted first.
#include <cubist/ops/scan.hpp>

#include "ops/scan/lanes.hpp"
#include "ops/sort/task.hpp"

namespace cubist::ops::sorting {
namespace {

using namespace scanning;

constexpr unsigned tile_planes = 8;
constexpr unsigned most_tile_items = 20;
/// The most bytes of keys and values that a unit holds.
constexpr unsigned tile_unit_bytes = 160;
/// How many earlier tiles a unit asks about at once.
constexpr unsigned look_back_window = 4;
constexpr unsigned count_items = 16;
constexpr std::int64_t cpu_tile = 16384;

/// How the rows are cut.
struct Tiles {
  Index rows;
  Index length;
  Index per_row;
  Index size;
};

/// One tile, in a kernel.
struct Tile {
  Tile(const Tiles& tiles, const Index& number)
      : row(number / tiles.per_row),
        in_row(number - row * tiles.per_row),
        row_start(row * tiles.length),
        offset(in_row * tiles.size),
        count(cast<unsigned>(min(tiles.length - offset, tiles.size))) {}

  /// Its place for a digit in an array of [row][radix][tile].
  Index counter(const Tiles& tiles, const U32& digit) const { return (row * radix + digit) * tiles.per_row + in_row; }

  Index row, in_row, row_start, offset;
  U32 count;
};

/// What a pass moves. With no `values`, each key's is its index.
struct Pass {
  KeyOrder order;
  U32 digit;
  Slice<const Any> keys;
  std::optional<Slice<const Any>> values;
  std::optional<Slice<Any>> out_keys;
  std::optional<Slice<Any>> out_values;
  DType value_type = DType::U32;

  U32 digit_of(const Any& key) const { return sorting::digit_of(order(key), digit * digit_bits); }
  Any value(const Tile& tile, const Index& i) const {
    return values ? (*values)[tile.row_start + tile.offset + i] : cast(tile.offset + i, value_type);
  }
};

/// What the tiles of a pass tell each other: for each tile and digit, a count under two flags.
struct Board {
  Slice<Any> tickets;  ///< For each pass, how many cubes have started.
  Slice<Any> words;
  unsigned window = 1;

  unsigned bits() const { return 8 * static_cast<unsigned>(element_bytes(words.type())); }
  /// Tells this pass's words from those of the last one, and from the zeros before the first.
  Any fresh(const U32& pass) const { return cast(~pass & 1, words.type()) << (bits() - 1); }
  /// The count includes all that comes before the tile.
  std::uint64_t complete() const { return std::uint64_t{1} << (bits() - 2); }
};

/// Counts `digits` digits from `first_digit` on. With `adds`, all tiles of a row add to [row][digit][radix]; otherwise
/// each writes its own counts to [row][radix][tile].
void count_digits(Slice<const Any> keys, KeyOrder order, const Tiles& tiles, U32 first_digit, unsigned digits,
                  bool adds, Slice<Any> counts) {
  const auto no_bounds_checks = unchecked();
  const Tile tile(tiles, cube_pos());
  if_ (tile.row >= tiles.rows) return;
  const CubeHistogram histogram(digits * radix);
  const unsigned items = cube_dim() == 1 ? count_items / 2 : count_items;
  const auto count = [&](const Any& key) {
    const Any ordered = order(key);
    for (unsigned d = 0; d < digits; ++d) histogram.add(digit_of(ordered, (first_digit + d) * digit_bits) + d * radix);
  };
  const Index start = tile.row_start + tile.offset + unit_pos();
  const U32 whole = tile.count / (items * cube_dim()) * (items * cube_dim());
  for (const U32 first : range(0U, whole, items * cube_dim())) {
    const auto loaded = tabulate(items, [&](unsigned i) { return keys[start + first + i * cube_dim()]; });
    for (const Any& key : loaded) count(key);
  }
  for (const U32 first : range(whole, tile.count, cube_dim())) {
    if_ (first + unit_pos() < tile.count) count(keys[start + first]);
  }
  if (adds) return histogram.add_to(counts.slice(tile.row * (digits * radix)));
  const Slice<const unsigned> own = histogram.counts();
  spread(radix, [&](const U32& digit) { counts[tile.counter(tiles, digit)] = cast(own[digit], counts.type()); });
}

/// The sum of a digit's counts in the tiles before `number`, and of what the first of its row started from.
Any look_back(const Board& board, const U32& pass, const Index& number, const Index& first, const U32& digit) {
  const Any fresh = board.fresh(pass);
  Any sum = cast(0, board.words.type());
  Index next = number;
  Bool is_done = false;
  while_ (!is_done) {
    std::vector<Any> words;
    for (unsigned i = 1; i <= board.window; ++i) {
      words.push_back(atomic_load(board.words, (max(next, first + i) - i) * radix + digit));
    }
    Bool goes_on = true;
    for (const Any& word : words) {
      const Any flags = (word ^ fresh) >> (board.bits() - 2);
      goes_on &= flags < 2;
      sum += select(goes_on, word & (board.complete() - 1), 0);
      next -= cast<Index>(goes_on);
      is_done |= goes_on & (flags == 1);
      goes_on &= flags == 0;
    }
  }
  return sum;
}

/// `starts` is the exclusive scan of what `count_digits` gave: with `adds` if there is a board.
void scatter_tiles(const Pass& pass, const Tiles& tiles, unsigned items, Slice<const Any> starts,
                   const std::optional<Board>& board) {
  const auto no_bounds_checks = unchecked();
  Index number = cube_pos();
  if (board) {
    const Slice<Any> ticket = shared(board->tickets.type(), 1);
    if_ (unit_pos() == 0) ticket[0] = atomic_add(board->tickets, pass.digit, 1);
    sync_cube();
    number = cast<Index>(ticket[0]);
  }
  const Tile tile(tiles, number);
  if_ (tile.row >= tiles.rows) return;
  const unsigned size = items * cube_dim();

  // Items past the tile's end take the last digit, and so stay past it.
  std::vector<Any> keys;
  for (unsigned i = 0; i < items; ++i) {
    const U32 at = cube_item_pos(i, items);
    Any key = cast(0, pass.keys.type());
    if_ (at < tile.count) key = pass.keys[tile.row_start + tile.offset + at];
    keys.push_back(key);
  }
  std::vector<U32> digits = tabulate(items, [&](unsigned i) { return pass.digit_of(keys[i]); });
  if_ (tile.count < size) {
    for (unsigned i = 0; i < items; ++i) digits[i] = select(cube_item_pos(i, items) < tile.count, digits[i], radix - 1);
  }
  const Ranked ranked = cube_rank(digits);

  const auto count_of = [&](const U32& digit) {
    const U32 end = select(digit == radix - 1, tile.count, ranked.starts[(digit + 1) % radix]);
    return cast(end - ranked.starts[digit], starts.type());
  };
  const auto publish = [&](const U32& digit, const Any& count) {
    atomic_store(board->words, number * radix + digit, count | board->fresh(pass.digit));
  };
  if (board) {
    if_ (tile.in_row != 0) spread(radix, [&](const U32& digit) { publish(digit, count_of(digit)); });
  }

  const Slice<Any> staged_keys = shared(pass.keys.type(), size);
  std::optional<Slice<Any>> staged_values;
  std::vector<Any> values;
  if (pass.out_values) staged_values.emplace(shared(pass.value_type, size));
  for (unsigned i = 0; i < items; ++i) staged_keys[ranked.places[i]] = keys[i];
  for (unsigned i = 0; i < items && staged_values; ++i) {
    values.push_back(pass.value(tile, min(cube_item_pos(i, items), tile.count - 1)));
  }
  for (unsigned i = 0; i < values.size(); ++i) (*staged_values)[ranked.places[i]] = values[i];

  // What to add to a staged key's position, by its digit.
  const Slice<Any> shifts = shared(index_bits() == 32 ? DType::U32 : DType::U64, radix);
  spread(radix, [&](const U32& digit) {
    Any start = cast(0, starts.type());
    if (board) {
      if_ (tile.in_row == 0) {
        start = starts[(tile.row * pass.order.digits() + pass.digit) * radix + digit];
      } else {
        start = look_back(*board, pass.digit, number, number - tile.in_row, digit);
      }
      publish(digit, (start + count_of(digit)) | board->complete());
    } else {
      start = starts[tile.counter(tiles, digit)];
    }
    shifts[digit] = cast(tile.row_start + cast<Index>(start) - ranked.starts[digit], shifts.type());
  });
  sync_cube();

  for (unsigned i = 0; i < items; ++i) {
    const U32 at = unit_pos() + i * cube_dim();
    const Any key = staged_keys[at];
    const Index place = cast<Index>(shifts[pass.digit_of(key)]) + at;
    const Any value = staged_values ? cast((*staged_values)[at], pass.out_values->type()) : key;
    if_ (at < tile.count) {
      if (pass.out_keys) (*pass.out_keys)[place] = key;
      if (pass.out_values) (*pass.out_values)[place] = value;
    }
  }
}

/// The same in a cube of one unit.
void scatter_alone(const Pass& pass, const Tiles& tiles, Slice<const Any> starts) {
  const auto no_bounds_checks = unchecked();
  const Tile tile(tiles, cube_pos());
  if_ (tile.row >= tiles.rows) return;
  const Index first = tile.row_start + tile.offset;
  const Slice<Any> next = local(starts.type(), radix);
  for (const U32 digit : range(radix).never_unroll()) next[digit] = starts[tile.counter(tiles, digit)];
  in_batches(tile.count, [&](const U32& done, unsigned size) {
    const AnyVec keys = load_run(pass.keys, first + done, size);
    const Vec<unsigned> digits = cast<unsigned>(pass.order(keys) >> (pass.digit * digit_bits)) & (radix - 1);
    std::vector<Any> values;
    for (unsigned i = 0; i < size && pass.out_values; ++i) values.push_back(pass.value(tile, Index(done) + i));
    const auto places = tabulate(size, [&](unsigned i) { return tile.row_start + cast<Index>(next[digits[i]]++); });
    for (unsigned i = 0; i < size; ++i) {
      if (pass.out_keys) (*pass.out_keys)[places[i]] = keys[i];
      if (pass.out_values) (*pass.out_values)[places[i]] = cast(values[i], pass.out_values->type());
    }
  });
}

AnyBuffer elements_of(const AnyTensor& packed) { return packed.buffer().slice(packed.offset(), packed.size()); }

/// Sends the launches of each pass over packed rows.
class Sorter {
public:
  Sorter(const Task& task, const AnyBuffer& keys) : task_(task) {
    if (ranks_in_cubes(device_)) {
      units_ = tile_planes * device_.properties().plane_size;
      const auto word_or_more = [](DType type) { return std::max<std::size_t>(element_bytes(type), 4); };
      const std::size_t bytes = word_or_more(keys.type()) + (task.out_values ? word_or_more(task.value_type()) : 0);
      // A small sort takes short tiles, to have enough of them.
      const bool is_small = task.keys.size() < std::size_t{16} * units_ * device_.properties().processors;
      const auto most = std::min<unsigned>(is_small ? 8 : most_tile_items, tile_unit_bytes / bytes);
      items_ = std::max(items_that_fit(device_, units_, bytes, most), 1U);
      size_ = std::int64_t{units_} * items_;
    } else {
      const std::int64_t wanted = ceil_div(std::int64_t{4} * device_.properties().processors, task.rows());
      size_ = std::clamp(ceil_div(task.length(), wanted), cpu_tile, device_.properties().is_gpu ? cpu_tile : 1 << 30);
    }
    per_row_ = ceil_div(task.length(), size_);
    const DeviceFeatures& features = device_.properties().features;
    if (units_ > 1 && features.forward_progress && (count_type_ == DType::U32 || features.atomics64)) count_all(keys);
  }

  void run(const Pass& pass) const {
    const Queue& queue = task_.queue;
    const Tiles tiles{task_.rows(), task_.length(), per_row_, size_};
    const Grid grid = grid_of(device_, task_.rows() * per_row_, units_);
    if (board_) return launch<scatter_tiles>(queue, grid, pass, tiles, items_, starts_, board_);

    const AnyTensor starts = empty(queue, count_type_, {task_.rows(), radix * per_row_});
    launch<count_digits>(queue, grid, pass.keys, pass.order, tiles, pass.digit, 1, false, starts.buffer());
    cumsum(queue, starts, exclusive(1), starts);
    if (units_ == 1) return launch<scatter_alone>(queue, grid, pass, tiles, starts.buffer());
    launch<scatter_tiles>(queue, grid, pass, tiles, items_, starts.buffer(), std::nullopt);
  }

private:
  /// Counts the digits of every pass at once, and clears a board.
  void count_all(const AnyBuffer& keys) {
    const std::int64_t rows = task_.rows();
    const unsigned digits = task_.order.digits();
    const std::int64_t counts = rows * digits * radix;
    const std::int64_t words = rows * per_row_ * radix;
    const AnyBuffer cleared = zeros(task_.queue, count_type_, {counts + words + digits}).buffer();
    starts_ = cleared.slice(0, counts);
    board_.emplace(cleared.slice(counts + words, digits), cleared.slice(counts, words), look_back_window);

    const std::int64_t step = std::int64_t{units_} * count_items;
    const std::int64_t wanted = ceil_div(std::int64_t{8} * device_.properties().processors, rows);
    const std::int64_t size = std::min<std::int64_t>(ceil_div(task_.length(), wanted * step) * step, 1 << 30);
    const std::int64_t per_row = ceil_div(task_.length(), size);
    launch<count_digits>(task_.queue, grid_of(device_, rows * per_row, units_), keys, task_.order,
                         {rows, task_.length(), per_row, size}, 0, digits, true, starts_);
    const AnyTensor each_pass{starts_, {rows * digits, radix}};
    cumsum(task_.queue, each_pass, exclusive(1), each_pass);
  }

  const Task& task_;
  const Device& device_ = task_.queue.device();
  /// It has two bits to spare for a board's flags.
  DType count_type_ = task_.length() >> 30 == 0 ? DType::U32 : DType::U64;
  unsigned units_ = 1;
  unsigned items_ = 1;
  std::int64_t size_ = 0;
  std::int64_t per_row_ = 0;
  AnyBuffer starts_;
  std::optional<Board> board_;
};

/// Where the keys, or the values, are between passes.
class Route {
public:
  /// `type` is theirs on the way.
  Route(const Task& task, const std::optional<AnyTensor>& in, const std::optional<AnyTensor>& out, DType type)
      : task_(task), out_(out) {
    const unsigned passes = task.order.digits();
    if (out) last_ = task.is_packed(*out) ? *out : task.packed(out->type(), task.length());
    if (passes > 1) spare_[1] = task.packed(type, task.length());
    if (passes > 2) spare_[0] = out && out->type() == type ? *last_ : task.packed(type, task.length());
    if (!in) return;
    first_ = task.is_packed(*in) ? *in : task.packed(type, task.length());
    if (!task.is_packed(*in)) evaluate(task.queue, *in, *first_);
  }

  /// What a pass reads, and so what the one before it writes.
  std::optional<AnyBuffer> before(unsigned pass) const {
    const unsigned left = task_.order.digits() - pass;
    return (pass == 0 ? first_ : left == 0 ? last_ : spare_[left % 2]).transform(elements_of);
  }

  void finish() const {
    if (out_ && !task_.is_packed(*out_)) evaluate(task_.queue, last_->sliced(task_.axis, 0, task_.kept()), *out_);
  }

private:
  const Task& task_;
  std::optional<AnyTensor> out_, first_, last_;
  std::array<std::optional<AnyTensor>, 2> spare_;
};

}  // namespace

void sort_long_rows(const Task& task) {
  const Route keys(task, task.keys, task.out_keys, task.keys.type());
  std::optional<Route> values;
  if (task.out_values) values.emplace(task, task.values, task.out_values, task.value_type());
  const Sorter sorter(task, *keys.before(0));
  for (unsigned digit = 0; digit < task.order.digits(); ++digit) {
    sorter.run({task.order, digit, *keys.before(digit), values ? values->before(digit) : std::nullopt,
                keys.before(digit + 1), values ? values->before(digit + 1) : std::nullopt, task.value_type()});
  }
  keys.finish();
  if (values) values->finish();
}

}  // namespace cubist::ops::sorting
