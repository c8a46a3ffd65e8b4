// Barrier objects, asynchronous copies, clusters and warpgroups, on the devices that have them.
#include "../../examples/matmul.hpp"
#include "matrix/attention.hpp"
#include "matrix/support.hpp"

namespace cubist::test {
namespace {

using In = Slice<const Any>;
using Out = Slice<Any>;

MATRIX_SUITE(Async);

/// Reverses the input, which is shorter than the output, in each of three ways of waiting.
void reverse_copies(In in, Out out, unsigned count, unsigned way) {
  const Out staged = shared(in.type(), std::int64_t{cube_dim()} * count);
  const Barriers barriers(1, cube_dim());
  const U32 first = unit_pos() * count;
  copy_async(staged, first, in, first, count);
  if (way == 0) {
    barriers[0].track_copies();
    const BarrierToken token = barriers[0].arrive();
    barriers[0].wait(token);
  } else {
    async_commit(AsyncWork::Copies);
    async_commit(AsyncWork::Copies);
    async_wait(AsyncWork::Copies, 1);
    way == 1 ? barriers[0].arrive_and_wait() : sync_units(1, cube_dim());
  }
  for (unsigned i = 0; i < count; ++i) out[first + i] = staged[staged.size() - 1 - first - i];
}

TEST_P(Async, CopiesFillWithZerosOrAreRefused) {
  for (const unsigned way : {0, 1, 2}) {
    const unsigned count = 2U << way;
    const AnyBuffer in = put(counting(101), DType::F16);
    const AnyBuffer out = blank(std::size_t{64} * count, DType::F16);
    const auto run = [&] { launch<reverse_copies>(queue(), {1, 64}, in, out, count, way); };
    if (!features().async_copies) {
      EXPECT_ERROR("needs the feature `async_copies` for its barrier_init", run());
      continue;
    }
    run();
    Numbers expected = counting(101);
    expected.resize(out.size());
    std::ranges::reverse(expected);
    EXPECT_EQ(get(out), expected);
    if (assembles()) assemble<reverse_copies>("sm_80", "cp.async.c", 64, in, out, count, way);
  }
}

void double_in_bulk(In in, Out out) {
  const Out staged = shared(in.type(), 64);
  const Barriers barriers(1, 1);
  if_ (unit_pos() == 0) {
    barriers[0].expect(256);
    bulk_load(staged, in.slice(cube_pos() * 64), barriers[0]);
    barriers[0].arrive();
  }
  barriers[0].wait(0);
  staged[unit_pos()] *= 2;
  async_fence();
  sync_cube();
  if_ (unit_pos() != 0) return;
  bulk_store(out.slice(cube_pos() * 64), staged);
  async_commit(AsyncWork::Stores);
  async_wait(AsyncWork::Stores);
  out[cube_pos() * 64] += 1;
}

TEST_P(Async, BulkCopiesStopAtTheShorterSlice) {
  SKIP_WITHOUT(tensor_maps);
  const AnyBuffer in = put(counting(128), DType::F32);
  const AnyBuffer out = blank(128, DType::F32);
  launch<double_in_bulk>(queue(), {2, 64}, in, out.slice(0, 100));
  Numbers expected(128);
  for (unsigned i = 0; i < 100; ++i) expected[i] = 2 * i + (i % 64 == 0 ? 1 : 0);
  EXPECT_EQ(get(out), expected);
  if (assembles()) assemble<double_in_bulk>("sm_90", "cp.async.bulk.global", 64, in, out);
}

using Corner = std::vector<I32>;

Coords coords(const Corner& corner) {
  std::vector<Index> indices;
  indices.reserve(corner.size());
  for (const I32& each : corner) indices.push_back(cast<Index>(each));
  return indices;
}

void load_box(TensorMap map, Corner at, Corner taps, Out out) {
  const Out box = shared(map.type(), std::int64_t(map.bytes() / element_bytes(map.type())), Alignment{1024});
  const Barriers barriers(1, 1);
  if_ (unit_pos() == 0) {
    barriers[0].arrive_expecting(map.bytes());
    taps.empty() ? map.load(box, coords(at), barriers[0]) : map.load(box, coords(at), coords(taps), barriers[0]);
  }
  barriers[0].wait(0);
  for (const Index& i : range(unit_pos(), box.size(), cube_dim())) out[i] = box[i];
}

void store_box(TensorMap map, Corner at, In in) {
  const Out box = shared(map.type(), std::int64_t(map.bytes() / element_bytes(map.type())), Alignment{128});
  for (const Index& i : range(unit_pos(), box.size(), cube_dim())) box[i] = in[i];
  async_fence();
  sync_cube();
  if_ (unit_pos() != 0) return;
  map.store(box, coords(at));
  async_commit(AsyncWork::Stores);
  async_wait(AsyncWork::StoreReads);
}

class TensorMaps : public MatrixTest {
protected:
  void SetUp() override {
    MatrixTest::SetUp();
    if (!has_device()) return;
    SKIP_WITHOUT(tensor_maps);
  }

  AnyTensor counted(const Dims& shape) const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
    return {put(counting(count), DType::F32), shape};
  }

  Numbers loaded(const TensorMap& map, const Corner& at, const Corner& taps = {}) const {
    const AnyBuffer out = blank(map.bytes() / element_bytes(map.type()), map.type());
    launch<load_box>(queue(), {1, 32}, map, at, taps, out);
    return get(out);
  }

  static Numbers table(int rows, int columns, auto value) {
    Numbers numbers(static_cast<std::size_t>(rows) * columns);
    for (int i = 0; i < rows * columns; ++i) numbers[i] = value(i / columns, i % columns);
    return numbers;
  }
};
INSTANTIATE_TEST_SUITE_P(, TensorMaps, testing::ValuesIn(backend_names()), [](const auto& test) { return test.param; });

TEST_P(TensorMaps, LoadBoxes) {
  const AnyTensor square = counted({64, 64});
  EXPECT_EQ(loaded({square, {16, 32}}, {0, 8}), table(16, 32, [](int r, int c) { return 64 * r + c + 8; }));
  EXPECT_EQ(loaded({square.sliced(0, 1, 5).sliced(1, 4, 9), {8, 16}}, {-2, -4}),
            table(8, 16, [](int r, int c) { return r < 2 || r > 6 || c < 4 || c > 12 ? 0 : 64 * (r - 1) + c; }));
  EXPECT_EQ(loaded({square, {4, 4}, {.steps = {3, 1}}}, {1, 0}),
            table(4, 4, [](int r, int c) { return 64 + 192 * r + c; }));
  EXPECT_EQ(loaded({counted({64}), {8}}, {60}), (Numbers{60, 61, 62, 63, 0, 0, 0, 0}));
  EXPECT_EQ(loaded({counted({3, 2, 1, 3, 8}), {2, 1, 1, 2, 4}}, {1, 1, 0, 1, 4}),
            table(4, 4, [](int r, int c) { return 84 + (r >> 1) * 48 + r % 2 * 8 + c; }));
  EXPECT_EQ(loaded({counted({4}).broadcast({3, 4}), {3, 4}}, {0, 0}), table(3, 4, [](int, int c) { return c; }));
  const Numbers edge = loaded({square, {1, 8}, {.nan_fill = true}}, {0, 60});
  EXPECT_TRUE(edge[3] == 63 && std::isnan(edge[4]));
  for (const int columns : {8, 16, 32}) {
    const auto twisted = [=](int r, int c) { return 64 * r + (c ^ (r * columns >> 5) % (columns >> 2) * 4); };
    EXPECT_EQ(loaded({square, {16, columns}, {.swizzled = true}}, {0, 0}), table(16, columns, twisted));
  }
  if (assembles()) assemble<load_box>("sm_120", "tensor.1d", 32, {counted({64}), {8}}, {0}, {}, square.buffer());
}

TEST_P(TensorMaps, StoreWhatFallsInside) {
  const AnyBuffer in = put(counting(512), DType::F32);
  for (const int width : {64, 20}) {
    const AnyTensor out(blank(4096, DType::F32), {64, 64});
    const TensorMap map(out.sliced(1, 0, width), {16, 32}, {.writable = true});
    launch<store_box>(queue(), {1, 64}, map, {16, 8}, in);
    const auto expected = [=](int r, int c) {
      return r >= 16 && r < 32 && c >= 8 && c < std::min(40, width) ? 32 * (r - 16) + c - 8 : 0;
    };
    EXPECT_EQ(get(out.buffer()), table(64, 64, expected));
  }
}

TEST_P(TensorMaps, LoadOneTapOfManyWindows) {
  // A filter of 3 x 2, with padding of 1 x 0, over images of 5 x 6.
  const AnyTensor images = counted({2, 5, 6, 8});
  for (const int stride : {1, 2}) {
    const TensorMap map = TensorMap::im2col(images, {4, 48, {-1, 0}, {-1, -1}}, {.steps = {1, 1, stride, 1}});
    const int across = 4 / stride + 1;
    const auto expected = [=](int pixel, int c) {
      const int window = pixel + across + 1;
      const int image = window / across / 5;
      const int y = window / across % 5 - 1 + 2;
      const int x = window % across * stride + 1;
      return image > 1 || y > 4 ? 0 : ((image * 5 + y) * 6 + x) * 8 + 4 + c;
    };
    EXPECT_EQ(loaded(map, {0, 0, stride, 4}, {2, 1}), table(48, 4, expected));
    if (assembles()) assemble<load_box>("sm_90", "4d.shared::cluster.global.im2col", 32, map, {0, 0, 0, 0}, {0, 0}, {});
  }
}

TEST_P(TensorMaps, FollowAGraphsBuffers) {
  const AnyTensor first = counted({8});
  const AnyBuffer out = blank(4, DType::F32);
  Graph graph = queue().capture([&] { launch<load_box>(queue(), {1, 32}, {first, {4}}, {4}, {}, out); });
  graph.rebind(first.buffer().as<float>(), put(Numbers(8, 9), DType::F32).as<float>());
  queue().replay(graph);
  EXPECT_EQ(get(out), Numbers(4, 9));
}

void find_ranks(Slice<unsigned> out) {
  const Cluster cluster({1, 2, 3});
  const Barriers barriers(1, cluster.size());
  cluster.sync();
  if_ (unit_pos() < cluster.size()) barriers[0].arrive_at(unit_pos());
  barriers[0].wait(0);
  out[cube_pos()] = cluster.size() * 1000 + cluster.pos() * 100 + cluster.pos(Axis::Y) * 10 + cluster.pos(Axis::Z);
  cluster.sync();
}

TEST_P(Async, ClustersNumberTheirCubesOrAreRefused) {
  const Buffer<unsigned> out = queue().zeros<unsigned>(24);
  const auto run = [&](int depth) { launch<find_ranks>(queue(), {{2, 2, depth}, 32}, out); };
  if (!features().clusters) {
    EXPECT_ERROR("needs the feature `clusters`", run(6));
    return;
  }
  run(6);
  EXPECT_EQ(queue().read(out)[1 + 2 + 5 * 4], 6512);
  EXPECT_ERROR("2 x 2 x 4 cubes of find_ranks: they do not make whole clusters of 1 x 2 x 3", run(4));
  EXPECT_ERROR("whole clusters", (void)queue().capture([&] { run(4); }));
  if (assembles()) assemble<find_ranks>("sm_90", ".reqnctapercluster 1, 2, 3", 32, out);
}

enum class Factor : std::uint8_t { AlongK, AcrossK, InRegisters };

struct Product {
  DType type;
  unsigned n, k;
  Factor a, b;
};

void multiply_in_warpgroup(TensorMap a, TensorMap b, Out c, Product form) {
  const bool a_flipped = form.a == Factor::AcrossK;
  const bool b_flipped = form.b == Factor::AlongK;
  const SharedTile left(form.type, a_flipped ? form.k : 64, a_flipped ? 64 : form.k);
  const SharedTile right(form.type, b_flipped ? form.n : form.k, b_flipped ? form.k : form.n);
  Pipeline pipeline(1, 4);
  if_ (unit_pos() == 0) {
    const Barrier filled = pipeline.acquire(left.bytes() + right.bytes()).filled;
    left.load(a, {0, 0}, filled);
    right.load(b, {0, 0}, filled);
  }
  pipeline.wait();
  Accumulator sums(c.type(), form.n);
  if (form.a == Factor::InRegisters) {
    multiply(sums, left.part(plane_pos() * 16, 0, 16, form.k).read(MatrixRole::A),
             b_flipped ? right.transposed() : right);
  } else {
    multiply(sums, a_flipped ? left.transposed() : left, b_flipped ? right.transposed() : right, false);
  }
  async_wait(AsyncWork::Products);
  sums.get().store(c.slice(plane_pos() * 16 * form.n), form.n);
}

TEST_P(Async, WarpgroupsMultiplyEachTypeAndLayout) {
  SKIP_WITHOUT(warpgroups);
  using enum Factor;
  for (const Product form : {Product{DType::BF16, 128, 128, AlongK, AlongK},
                             {DType::F16, 128, 32, AcrossK, AcrossK},
                             {DType::F16, 96, 32, AlongK, AcrossK},
                             {DType::BF16, 48, 48, InRegisters, AcrossK},
                             {DType::TF32, 8, 16, InRegisters, AlongK},
                             {DType::E4M3, 24, 128, AlongK, AlongK},
                             {DType::I8, 48, 96, AlongK, AlongK},
                             {DType::U8, 16, 64, InRegisters, AlongK}}) {
    const Numbers a = small_numbers(std::size_t{64} * form.k, form.type);
    const Numbers b = small_numbers(std::size_t{form.n} * form.k, form.type);
    const auto map = [&](const Numbers& numbers, unsigned rows, unsigned columns, bool flipped) {
      const AnyBuffer buffer = put(flipped ? transposed(numbers, columns) : numbers, form.type);
      if (flipped) std::swap(rows, columns);
      return tile_map({buffer, {rows, columns}}, rows, columns);
    };
    const TensorMap left = map(a, 64, form.k, form.a == AcrossK);
    const TensorMap right = map(b, form.k, form.n, form.b == AlongK);
    const AnyBuffer c = blank(std::size_t{64} * form.n, lang::is_integer(form.type) ? DType::I32 : DType::F32);
    launch<multiply_in_warpgroup>(queue(), {1, 128}, left, right, c, form);
    EXPECT_EQ(get(c), product(a, b, form.k)) << name(form.type) << ", n " << form.n;
    if (assembles()) assemble<multiply_in_warpgroup>("sm_90a", "wgmma.mma_async", 128, left, right, c, form);
  }
}

TEST_P(Async, TheExampleMultipliesOddSizes) {
  SKIP_WITHOUT(warpgroups);
  // Each pair of cubes takes several tiles, and each stage is used again.
  const std::size_t m = on_check() ? 260 : 2500;
  const std::size_t n = on_check() ? 24 : 2056;
  const std::size_t k = on_check() ? 136 : 40;
  const Numbers a = small_numbers(m * k);
  const Numbers b = small_numbers(k * n);
  const Tensor<bf16> left(put(a, DType::BF16).as<bf16>(), {m, k});
  const Tensor<bf16> right(put(b, DType::BF16).as<bf16>(), {k, n});
  const Tensor<bf16> c(queue().empty<bf16>(m * n), {m, n});
  examples::matmul(queue(), left, right, c);
  EXPECT_TRUE(get(c.buffer()) == product(a, b, k));
  if (!assembles()) return;
  assemble<examples::matmul_kernel>("sm_90a", "setmaxnreg.inc", 384, tile_map(left, 128, 64), tile_map(right, 64, 256),
                                    tile_map(c, 64, examples::piece, {.writable = true}));
}

TEST_P(Async, AttentionOverlapsItsSoftmaxWithProducts) {
  SKIP_WITHOUT(warpgroups);
  constexpr std::size_t keys = 384;
  const unsigned size = on_check() ? 32 : 128;
  const Numbers q = small_numbers(std::size_t{128} * size);
  const Numbers k = small_numbers(keys * size);
  const Numbers v = small_numbers(keys * size);
  const auto map = [&](const AnyBuffer& buffer, unsigned columns, unsigned rows = 128) {
    return tile_map({buffer, {1, buffer.size() / columns, columns}}, rows, columns, {.writable = rows == 64});
  };
  const AnyBuffer out = blank(q.size(), DType::F16);
  launch<attention>(queue(), {1, 384}, map(put(q, DType::F16), size), map(put(k, DType::F16), size),
                    map(put(v, DType::F16), size), map(out, size, 64), 0.125, size);

  Numbers weights = product(q, transposed(k, size), size);
  for (double& weight : weights) weight = std::exp2(weight / 8);
  const Numbers sums = product(weights, v, keys);
  const Numbers totals = product(weights, Numbers(keys, 1), keys);
  const Numbers got = get(out);
  for (std::size_t i = 0; i < got.size(); ++i) ASSERT_NEAR(got[i], sums[i] / totals[i / size], 3e-3) << i;
  if (!assembles()) return;
  assemble<attention>("sm_90a", "wgmma.wait_group.sync.aligned 1", 384, map(out, 128), map(out, 128), map(out, 128),
                      map(out, 128, 64), 1, 128);
}

}  // namespace
}  // namespace cubist::test
