// What is refused on the host and in the trace, and what the check device reports.
#include "matrix/support.hpp"

namespace cubist::test {
namespace {

using enum AsyncWork;
using In = Slice<const Any>;
using Out = Slice<Any>;

/// What each kernel here has: 128 units, a buffer of 64 x 64 f16 with two maps of it, and a tile of that shape.
struct Given {
  Out buffer;
  TensorMap in;
  TensorMap out;
};

class Mistakes : public testing::Test {
protected:
  std::string error(const std::function<void(const Given&, const SharedTile&)>& body, int cubes = 1,
                    int units = 128) const {
    const auto run = kernel("test", [&](Given given) { body(given, SharedTile(DType::F16, 64, 64)); });
    return error_of([&] {
      run(queue, {cubes, units},
          {tensor.buffer(), tile_map(tensor, 64, 64), tile_map(tensor, 64, 64, {.writable = true})});
    });
  }

  Queue queue{Device::open("check")};
  AnyTensor tensor{zeros(queue, 4096, DType::F16), {64, 64}};
};

#define EXPECT_MISTAKE(part, ...)                                                                                \
  EXPECT_TRUE(contains(                                                                                          \
      error([&]([[maybe_unused]] const Given& given, [[maybe_unused]] const SharedTile& tile) { __VA_ARGS__; }), \
      part))

Barrier start_load(const Given& given, const SharedTile& tile, unsigned bytes = 8192, int column = 0) {
  const Barriers barriers(1, 1);
  if_ (unit_pos() == 0) {
    barriers[0].arrive_expecting(bytes);
    tile.load(given.in, {0, column}, barriers[0]);
  }
  return barriers[0];
}

void use(const Given& given, const SharedTile& tile) {
  Out sink = shared(given.buffer.type(), 128);
  sink[unit_pos()] = tile[unit_pos() % 64, 0];
}

void fill(const SharedTile& tile) {
  for (const U32& i : range(unit_pos(), U32(4096), cube_dim())) tile[i / 64, i % 64] = 1;
}

void store(const Given& given, const SharedTile& tile) {
  if_ (unit_pos() != 0) exit_unit();
  tile.store(given.out, {0, 0});
  async_commit(Stores);
}

Matrix some(MatrixRole role, DType type = DType::F16, unsigned rows = 16, unsigned columns = 16) {
  return {role, type, rows, columns};
}

TEST_F(Mistakes, MissingWaitsForCopies) {
  EXPECT_MISTAKE("no error", start_load(given, tile).wait(0); use(given, tile));
  EXPECT_MISTAKE(
      "missing wait in shared memory: the load of unit 0 of cube 0 reads bytes that the tensor_load of unit 0",
      start_load(given, tile);
      sync_cube(); use(given, tile));
  EXPECT_MISTAKE("waits for phase 1 of barrier 0", start_load(given, tile).wait(1); use(given, tile));
  const auto copy = [](const Given& given, const SharedTile& tile, unsigned pending, bool syncs) {
    copy_async(tile.data(), unit_pos() * 8, given.buffer, 0, 8);
    async_commit(Copies);
    async_wait(Copies, pending);
    if (syncs) sync_cube();
    shared(DType::F16, 128)[unit_pos()] = tile.data()[unit_pos()];
  };
  EXPECT_MISTAKE("no error", copy(given, tile, 0, true));
  EXPECT_MISTAKE("that the copy_async of unit 0", copy(given, tile, 1, true));
  EXPECT_MISTAKE("missing wait", copy(given, tile, 0, false));
}

TEST_F(Mistakes, MissingWaitsAndFencesForStores) {
  const auto prepare = [](const SharedTile& tile) {
    fill(tile);
    async_fence();
    sync_cube();
  };
  EXPECT_MISTAKE("no error", prepare(tile); store(given, tile); async_wait(StoreReads); tile[0, 0] = 2);
  EXPECT_MISTAKE("missing fence in shared memory: the tensor_store of unit 0 of cube 0 reads bytes that the store",
                 fill(tile);
                 sync_cube(); store(given, tile));
  EXPECT_MISTAKE("data race in shared memory", fill(tile); async_fence(); store(given, tile));
  EXPECT_MISTAKE("missing wait in shared", prepare(tile); store(given, tile); tile[0, 0] = 2);
  EXPECT_MISTAKE("missing wait in global", prepare(tile); store(given, tile); async_wait(StoreReads);
                 given.buffer[0] += 1);
  EXPECT_MISTAKE("ends while this may still read shared memory", prepare(tile); store(given, tile));
  EXPECT_MISTAKE("reads uninitialised shared memory", store(given, tile));
  EXPECT_MISTAKE("Put async_fence(Space::Global)", given.buffer[unit_pos()] = 5; async_fence();
                 start_load(given, tile));
  EXPECT_MISTAKE("no error", given.buffer[unit_pos()] = 6; async_fence(Space::Global); start_load(given, tile).wait(0));
}

TEST_F(Mistakes, OfWarpgroups) {
  const auto with_sums = [](const Given& given, const SharedTile& tile, auto rest) {
    start_load(given, tile).wait(0);
    Accumulator sums(DType::F32, 16);
    rest(sums, [&] { multiply(sums, tile, tile.part(0, 0, 64, 16)); });
  };
#define WITH_SUMS(...) \
  with_sums(given, tile, [&]([[maybe_unused]] Accumulator& sums, [[maybe_unused]] auto start) { __VA_ARGS__; })
  EXPECT_MISTAKE("no error", WITH_SUMS(start(); async_wait(Products); sync_cube(); fill(tile)));
  EXPECT_MISTAKE("uses an accumulator that a product may still write",
                 WITH_SUMS(start(); async_wait(Products, 1); sums.set(sums.get())));
  EXPECT_MISTAKE("that the warpgroup_mma of unit", WITH_SUMS(start(); sync_cube(); fill(tile)));
  EXPECT_MISTAKE("missing fence in shared", WITH_SUMS(sync_cube(); fill(tile); sync_cube(); start()));
  EXPECT_MISTAKE("no warpgroup_fence() since",
                 WITH_SUMS(sums.warpgroup_mma(tile.factor(MatrixRole::A, 0), tile.factor(MatrixRole::B, 0), true)));
  EXPECT_MISTAKE(
      "a warpgroup multiplies together, but unit 0 of cube 0 starts 4 products and unit 64 of cube 0 starts 0",
      WITH_SUMS(if_ (unit_pos() < 64) start(); async_wait(Products)));
  EXPECT_MISTAKE("needs shared memory that is aligned to 1024 bytes",
                 WITH_SUMS(multiply(sums, tile.part(0, 0, 64, 16), tile.part(4, 0, 16, 16))));
  EXPECT_MISTAKE("needs the same operands in every lane",
                 WITH_SUMS(multiply(sums, tile.part(0, 0, 64, 16), tile.part(lane_pos() % 2 * 8, 0, 16, 16))));
  EXPECT_MISTAKE("cannot multiply 64 x 64 by 64 x 64 into 64 x 16", WITH_SUMS(multiply(sums, tile, tile)));
  EXPECT_MISTAKE("use as_a()", WITH_SUMS(multiply(sums, sums.get(), tile)));
  EXPECT_MISTAKE("needs i8 to be contiguous along k", Accumulator sums(DType::I32, 32);
                 multiply(sums, SharedTile(DType::I8, 64, 32), SharedTile(DType::I8, 32, 32)));
#undef WITH_SUMS
  EXPECT_MISTAKE("a multiple of 8 from 24 to 256, not 100", set_registers(100));
  EXPECT_MISTAKE("sets its registers a second time", set_registers(24); set_registers(32));
  EXPECT_TRUE(contains(error([](const Given&, const SharedTile&) { set_registers(176); }, 1, 384),
                       "waits for 176 registers. Each unit starts with 168"));
  EXPECT_TRUE(contains(error([](const Given&, const SharedTile&) { warpgroup_fence(); }, 1, 96),
                       "needs cubes of a multiple of 128 units, not 96"));
}

TEST_F(Mistakes, OfBarriers) {
  EXPECT_MISTAKE("waits for phase 0 of barrier 0, which lacks 0 of its 1 arrivals and 16 bytes",
                 start_load(given, tile, 8208).wait(0));
  EXPECT_MISTAKE("deadlock: no unit can go on", Barriers(1, 129)[0].arrive_and_wait());
  EXPECT_MISTAKE("waits for 256 units at barrier 1", sync_units(1, 256));
  EXPECT_MISTAKE("waits in sync_cube", if_ (plane_pos() == 0) sync_cube(); else sync_units(1, 128));
  EXPECT_MISTAKE("where others expect 64", sync_units(1, 64 + plane_pos() * 32));
  EXPECT_MISTAKE("from 1 to 15, not 0", sync_units(0, 128));
  EXPECT_MISTAKE("for whole planes, not 100 units", sync_units(1, 100));
  EXPECT_MISTAKE("has had all 1 arrivals of its phase", Barriers(1, 1)[0].arrive_expecting(16));
  EXPECT_MISTAKE("counts at most 1048575 bytes", Barriers(1, 1)[0].expect(1 << 20));
  EXPECT_MISTAKE("1 to 1048575 arrivals, not 0", Barriers(1, 0));
  EXPECT_MISTAKE("parity is 0 or 1, not 2", Barriers(1, 1)[0].wait(2));
  EXPECT_MISTAKE("a token of phase 0, but the barrier is already in phase 32", Barriers(1, 1)[0].arrive_and_wait());
  EXPECT_MISTAKE("barrier_arrive is out of range", Barriers(2, 1)[2].arrive());
}

TEST_F(Mistakes, OfClusters) {
  const auto signal = [&](bool before, bool after, unsigned rank) {
    const auto body = [=](const Given&, const SharedTile&) {
      const Cluster cluster(2);
      const Barriers barriers(1, 128);
      if (before) cluster.sync();
      if_ (cluster.pos() == 1) barriers[0].arrive_at(rank);
      if (after) cluster.sync();
    };
    return error(body, 2);
  };
  EXPECT_EQ(signal(true, true, 0), "no error");
  EXPECT_TRUE(
      contains(signal(false, true, 0), "the barrier_arrive_at of unit 0 of cube 1 reads bytes that the barrier_init"));
  EXPECT_TRUE(contains(signal(true, false, 0), "cube 0, which has ended"));
  EXPECT_TRUE(contains(signal(true, true, 2), "names cube 2 of a cluster of 2"));
  EXPECT_MISTAKE("has 1 to 8 cubes, not 3 x 3 x 1", Cluster({3, 3}));
  EXPECT_MISTAKE("only once", Cluster(1); Cluster(1));
  EXPECT_MISTAKE("outside any branch", if_ (unit_pos() == 0) Cluster(1));
}

TEST_F(Mistakes, OfPlaces) {
  EXPECT_MISTAKE("starts 8 bytes along the last axis", start_load(given, tile, 8192, 4));
  EXPECT_MISTAKE("stores at the negative coordinate -1", tile.store(given.out, {-1, 0}));
  EXPECT_MISTAKE("made with {.writable = true}", tile.store(given.in, {0, 0}));
  EXPECT_MISTAKE("needs 2 coordinates", given.out.store(tile.data(), {0}));
  EXPECT_MISTAKE("has a map of f16 and memory of f32", given.out.store(shared<float>(4096), {0, 0}));
  EXPECT_MISTAKE("aligned to 1024 bytes, but that of unit 0 of cube 0 is aligned to 16",
                 given.out.store(shared<f16>(4096), {0, 0}));
  EXPECT_MISTAKE("uses 8192 bytes from byte 8192 on, of 8192", tile.stage(1).store(given.out, {0, 0}));
  EXPECT_MISTAKE("is not made of this map's boxes of 64 x 64", tile.part(0, 0, 32, 64).store(given.out, {0, 0}));
  EXPECT_MISTAKE("copies 4, 8 or 16 bytes, not 6", copy_async(tile.data(), 0, given.buffer, 0, 3));
  EXPECT_MISTAKE("needs global memory that is aligned to 16", copy_async(tile.data(), 0, given.buffer, 1, 8));
  EXPECT_MISTAKE("needs shared memory where it has global", copy_async(given.buffer, 0, given.buffer, 0, 8));
  EXPECT_MISTAKE("a multiple of 16 bytes, not 6", bulk_store(given.buffer.slice(0, 3), tile.data()));
  EXPECT_MISTAKE("store_matrix needs shared memory that is aligned to 16",
                 store_matrix(tile.data(), splat(cast(0, DType::F16), 2), std::identity()));
  EXPECT_MISTAKE("rows in eights, of a multiple of 32 bytes, not 8 rows of 8 f16", SharedTile(DType::F16, 8, 8));
  EXPECT_MISTAKE("in runs that divide 16 bytes, not from runs of 3 f16", tile.fetch(given.buffer, 3, {}));
  EXPECT_MISTAKE("not transposed", tile.transposed().fetch(given.buffer, 8, {}));
  EXPECT_MISTAKE("a tile of 64 x 64 has no part of 72 x 16", tile.part(0, 0, 72, 16));
}

TEST_F(Mistakes, OfMatrices) {
  constexpr MatrixRole a = MatrixRole::A;
  constexpr MatrixRole b = MatrixRole::B;
  constexpr MatrixRole c = MatrixRole::Accumulator;
  EXPECT_MISTAKE("mma needs every lane of the plane, but unit 16 of cube 0 does not reach it",
                 if_ (lane_pos() < 16) mma(some(a), some(b), some(c)).store(given.buffer, 16));
  EXPECT_MISTAKE("cannot multiply f16 by bf16 into f16", mma(some(a), some(b, DType::BF16), some(c)));
  EXPECT_MISTAKE("cannot multiply a 16 x 16 B of f16 by a 16 x 16 A of f16", mma(some(b), some(a), some(c)));
  EXPECT_MISTAKE("mma takes a as f16x8, not f16x4", const AnyVec v = some(b).fragment(0, 0); mma(v, v, v));
  EXPECT_MISTAKE("is a multiple of 16 x 32, up to 1024 each way, not 16 x 16", some(a, DType::I8));
  EXPECT_MISTAKE("cannot assign a 16 x 16 B of f16 to a 16 x 16 A of f16", some(a) = some(b));
  EXPECT_MISTAKE("whose fragments have another shape", some(a).cast(DType::F32));
  EXPECT_MISTAKE("as_a takes an accumulator", some(b).as_a());
  EXPECT_MISTAKE("do not have their elements in the same places", some(a).map(some(c), std::plus<>()));
  EXPECT_MISTAKE("only an A or an accumulator is held by rows", some(b).row_numbers());
  EXPECT_MISTAKE("a lane has 2 rows", some(a).map_rows(splat<float>(0, 3), std::plus<>()));
  EXPECT_MISTAKE("no fragment of a 16 x 16 A of f16 starts at (8, 0)", some(a).fragment(8, 0));
  EXPECT_MISTAKE("cannot write 16 x 16 of f16 to a tile of 64 x 64", tile.write(some(a)));
  EXPECT_MISTAKE("reads 1, 2 or 4 blocks, not 3", load_matrix(tile.data(), 3, std::identity()));
  EXPECT_MISTAKE("transposes only 16-bit numbers", load_matrix(shared<float>(32), 1, std::identity(), true));
  EXPECT_MISTAKE("at least 2 stages, not 1", pipelined(1, 1, {}, {}));
}

TEST_F(Mistakes, OfTensorMaps) {
  const AnyTensor images = tensor.reshaped({2, 4, 8, 64});
  EXPECT_ERROR("a box of 2 entries, not [8]", TensorMap(tensor, {8}));
  EXPECT_ERROR("1 to 5 axes, not 6", TensorMap(tensor.reshaped({1, 1, 1, 1, 64, 64}), {1, 1, 1, 1, 1, 8}));
  EXPECT_ERROR("1 to 256 elements of an axis, not 264", TensorMap(tensor, {264, 8}));
  EXPECT_ERROR("rows have a multiple of 16 bytes, not 8", TensorMap(tensor, {8, 4}));
  EXPECT_ERROR("rows of 32, 64 or 128 bytes, not 48", TensorMap(tensor, {8, 24}, {.swizzled = true}));
  EXPECT_ERROR("steps are from 1 to 8, not 9", TensorMap(tensor, {8, 8}, {.steps = {9, 1}}));
  EXPECT_ERROR("last step is 1, not 2", TensorMap(tensor, {8, 8}, {.steps = {1, 2}}));
  EXPECT_ERROR("of u8 cannot fill with NaN", TensorMap({zeros(queue, 16, DType::U8), {16}}, {16}, {.nan_fill = true}));
  EXPECT_ERROR("contiguous last axis, but the strides are [1, 64]", TensorMap(tensor.permuted({1, 0}), {8, 8}));
  EXPECT_ERROR("axis 0 has 28 bytes", TensorMap({tensor.buffer(), {8, 14}}, {8, 8}));
  EXPECT_ERROR("axis 0 has -128 bytes", TensorMap(tensor.flipped(0), {8, 8}));
  EXPECT_ERROR("rows have a multiple of 16 bytes, not 42",
               TensorMap(tensor.sliced(1, 0, 21), {8, 8}, {.writable = true}));
  EXPECT_ERROR("this is 2 past one", TensorMap(tensor.sliced(1, 1, 8), {8, 8}));
  EXPECT_ERROR("needs some elements, but the shape is [0, 64]", TensorMap(tensor.sliced(0, 0, 0), {8, 8}));
  EXPECT_ERROR("3 to 5 axes, not 2", TensorMap::im2col(tensor, {8, 8}));
  EXPECT_ERROR("1 to 1024 pixels, not 2000", TensorMap::im2col(images, {8, 2000, {0, 0}, {0, 0}}));
  EXPECT_ERROR("are from -128 to 127, not -129", TensorMap::im2col(images, {8, 8, {-129, 0}, {0, 0}}));
  EXPECT_ERROR("leave no window", TensorMap::im2col(images, {8, 8, {0, 0}, {-4, 0}}));
  EXPECT_ERROR("a multiple of 32 bytes, not 8 f16", tile_map(tensor, 8, 8));
}

}  // namespace
}  // namespace cubist::test
