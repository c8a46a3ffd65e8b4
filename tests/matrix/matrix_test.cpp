// Fragments, cooperative matrices and shared tiles, on every device.
#include "matrix/support.hpp"
#include "support/run_ir.hpp"

namespace cubist::test {
namespace {

using DType::E2M1, DType::E2M1x2, DType::E3M2, DType::E4M3, DType::E5M2, DType::TF32, DType::UE8M0;
using MatrixRole::A, MatrixRole::B;
using In = Slice<const Any>;
using Out = Slice<Any>;

MATRIX_SUITE(Matrices);

struct Shape {
  unsigned m, n, k;
};

void multiply_matrices(In a, In b, Out c, Shape shape, MatrixLayout b_layout) {
  Matrix left(A, a.type(), shape.m, shape.k);
  Matrix right(B, b.type(), shape.k, shape.n);
  Matrix sums(MatrixRole::Accumulator, c.type(), shape.m, shape.n);
  left.load(a, shape.k);
  right.load(b, b_layout == MatrixLayout::RowMajor ? shape.n : shape.k, b_layout);
  sums.load(c, shape.n);
  sync_plane();
  mma(left, right, sums).store(c, shape.n);
}

TEST_P(Matrices, MultiplyTheirKnownCase) {
  Numbers b(256);
  Numbers expected(256);
  for (std::size_t i = 0; i < 256; ++i) {
    b[i] = static_cast<double>(i % 8);
    expected[i] = static_cast<double>(504 + (i - i % 16) * 56);
  }
  const AnyBuffer c = blank(256, DType::F32);
  launch<multiply_matrices>(queue(), {1, plane()}, put(counting(256), DType::F16), put(b, DType::F16), c, {16, 16, 16},
                            MatrixLayout::ColumnMajor);
  EXPECT_EQ(get(c), expected);
}

TEST_P(Matrices, MultiplyEachType) {
  struct Case {
    DType a, b, c;
    const char* architecture;
    const char* instruction;
  };
  constexpr Case cases[] = {
      {DType::BF16, DType::BF16, DType::F32, "sm_80", "m16n8k16.row.col.f32.bf16.bf16.f32"},
      {DType::I8, DType::U8, DType::I32, "sm_80", "m16n8k32.row.col.s32.s8.u8.s32"},
      {DType::F32, DType::F32, DType::F32, "sm_90", "fma.rn.f32"},
      {DType::F16, DType::F16, DType::F16, "sm_80", "m16n8k16.row.col.f16.f16.f16.f16"},
      {DType::F16, DType::F16, DType::F32, "sm_75", "fma.rn.f32"},
      {TF32, TF32, DType::F32, "sm_80", "m16n8k8.row.col.f32.tf32.tf32.f32"},
      {DType::F64, DType::F64, DType::F64, "sm_90", "m16n8k8.row.col.f64"},
      {E4M3, E5M2, DType::F32, "sm_89", "m16n8k32.row.col.f32.e4m3.e5m2.f32"},
      {E2M1, E3M2, DType::F32, "sm_120a", "kind::f8f6f4.f32.e2m1.e3m2.f32"},
  };
  for (const Case& each : std::span(cases).first(samples() ? 2 : std::size(cases))) {
    if (each.a == DType::F64 && !features().float64) continue;
    const unsigned k = Fragment{A, each.a}.columns();
    const Numbers a = small_numbers(std::size_t{16} * k, each.a);
    const Numbers b = small_numbers(std::size_t{8} * k, each.b);
    Numbers expected = product(a, b, k);
    for (double& sum : expected) sum += 3;
    const AnyBuffer c = put(Numbers(128, 3), each.c);
    launch<multiply_matrices>(queue(), {1, plane()}, put(a, each.a), put(b, each.b), c, {16, 8, k},
                              MatrixLayout::RowMajor);
    EXPECT_EQ(get(c), expected) << each.instruction;
    if (!assembles()) continue;
    assemble<multiply_matrices>(each.architecture, each.instruction, 32, put(a, each.a), put(b, each.b), c, {16, 8, k},
                                MatrixLayout::RowMajor);
  }
}

TEST_P(Matrices, KeepAllTheBitsOfF32) {
  Numbers identity(128);
  for (std::size_t i = 0; i < 16; ++i) identity[i * 8 + i % 8] = 1;
  const AnyBuffer c = blank(128, DType::F32);
  launch<multiply_matrices>(queue(), {1, plane()}, put(identity, DType::F32), put(Numbers(64, 1024.5), DType::F32), c,
                            {16, 8, 8}, MatrixLayout::RowMajor);
  EXPECT_EQ(get(c), Numbers(128, 1024.5));
}

void multiply_views(TensorSlice<const f16> a, TensorSlice<const f16> b, TensorSlice<float> c) {
  Matrix left(A, DType::F16, 16, 16);
  Matrix right(B, DType::F16, 16, 16);
  left.load(a.view());
  right.load(b.view().permuted({1, 0}));
  mma(left, right, Matrix(MatrixRole::Accumulator, DType::F32, 16, 16)).store(c.view());
}

TEST_P(Matrices, HangOverTheEdgesOfViews) {
  const Tensor<f16> ones(put(Numbers(27, 1), DType::F16).as<f16>(), {9, 3});
  const Buffer<float> c = queue().zeros<float>(82);
  launch<multiply_views>(queue(), {1, plane()}, ones, ones, Tensor<float>(c, {9, 9}));
  Numbers expected(81, 3);
  expected.push_back(0);
  EXPECT_EQ(get(c), expected);
}

/// Through a tile that holds the matrix as it is or transposed, and out again through the other kind.
void through_tiles(In in, Out out, MatrixRole role, bool transposes, unsigned rows, unsigned columns) {
  const auto tile = [&](bool flipped) {
    return flipped ? SharedTile(in.type(), columns, rows).transposed() : SharedTile(in.type(), rows, columns);
  };
  const SharedTile first = tile(transposes);
  const SharedTile second = tile(!transposes);
  for (const U32& i : range(unit_pos(), U32(rows * columns), cube_dim())) first[i / columns, i % columns] = in[i];
  sync_cube();
  const Matrix matrix = first.read(role);
  matrix.store(out, columns);
  second.write(matrix);
  sync_cube();
  for (const U32& i : range(unit_pos(), U32(rows * columns), cube_dim())) {
    out[rows * columns + i] = second[i / columns, i % columns];
  }
}

TEST_P(Matrices, MoveThroughSharedTiles) {
  for (const DType type : {DType::F16, DType::I8, DType::F32}) {
    for (const MatrixRole role : {A, B, MatrixRole::Accumulator}) {
      for (const bool transposes : {false, true}) {
        const bool is_sampled = type == DType::F16 && role == B && !transposes;
        if (!is_sampled && samples()) continue;
        const unsigned rows = type == DType::I8 ? 32 : 16;
        const unsigned columns = samples() ? 16 : 128;
        Numbers numbers = counting(std::size_t{rows} * columns);
        for (double& number : numbers) number = std::fmod(number, type == DType::I8 ? 127 : 2039);
        const AnyBuffer in = put(numbers, type);
        const AnyBuffer out = blank(2 * numbers.size(), type);
        launch<through_tiles>(queue(), {1, plane()}, in, out, role, transposes, rows, columns);
        numbers.append_range(Numbers(numbers));
        EXPECT_EQ(get(out), numbers) << name(type) << ", role " << int(role) << ", transposes " << transposes;
        if (!is_sampled || !assembles()) continue;
        assemble<through_tiles>("sm_80", "ldmatrix.sync.aligned.m8n8.x4.trans", 32, in, out, role, false, rows,
                                columns);
        assemble<through_tiles>("sm_90", "stmatrix.sync.aligned.m8n8.x4.trans", 32, in, out, role, true, rows, columns);
      }
    }
  }
}

/// Row r of the output is row 29 - r of an input of 27, whose rows are 48 apart.
void fetch_upside_down(In in, Out out, unsigned run) {
  const SharedTile tile(in.type(), 24, 48, 2);
  const auto source = [](const U32& row, const U32& column) -> Index { return (29 - row) * 48 + column; };
  const auto fetch = [&](const U32& stage, const U32&) { tile.stage(stage).fetch(in, run, source); };
  pipelined(2, 1, fetch, [&](const U32& stage, const U32&) {
    for (const U32& i : range(unit_pos(), U32(24 * 48), cube_dim())) out[i] = tile.stage(stage)[i / 48, i % 48];
  });
}

TEST_P(Matrices, FetchTilesFromAnyPlaces) {
  const AnyBuffer whole = put(counting(27 * 48 + 1), DType::F16);
  for (const auto& [run, skip] : {std::pair{8U, 0U}, {2, 0}, {8, 1}, {1, 0}}) {
    if (samples() && run != 8) continue;
    Numbers expected(std::size_t{24} * 48);
    for (unsigned i = 3 * 48; i < expected.size(); ++i) expected[i] = 29 * 48 - (i - i % 48) + i % 48 + skip;
    const AnyBuffer out = blank(expected.size(), DType::F16);
    launch<fetch_upside_down>(queue(), {1, 128}, whole.slice(skip, std::size_t{27} * 48), out, run);
    EXPECT_EQ(get(out), expected) << run;
  }
}

void transpose_blocks(In in, Out out, unsigned blocks) {
  const Out from = shared(in.type(), 64 * std::int64_t{blocks});
  const Out to = shared(in.type(), 64 * std::int64_t{blocks});
  for (const Index& i : range(unit_pos(), in.size(), cube_dim())) from[i] = in[i];
  sync_cube();
  const auto rows = [](const U32& r) { return r * 8; };
  store_matrix(to, load_matrix(from, blocks, rows, true), rows);
  sync_cube();
  for (const Index& i : range(unit_pos(), in.size(), cube_dim())) out[i] = to[i];
}

TEST_P(Matrices, LoadOneOrTwoBlocks) {
  for (const unsigned blocks : {1, 2}) {
    Numbers expected(std::size_t{64} * blocks);
    for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = double(i - i % 64 + i % 8 * 8 + (i % 64 >> 3));
    const AnyBuffer out = blank(expected.size(), DType::U16);
    launch<transpose_blocks>(queue(), {1, plane()}, put(counting(expected.size()), DType::U16), out, blocks);
    EXPECT_EQ(get(out), expected);
    if (assembles()) assemble<transpose_blocks>("sm_90", "stmatrix", 32, out, out, blocks);
  }
}

/// Each element less the greatest of its row, plus its column, plus 2 times its row.
void shift_rows(In in, Out out, unsigned rows, unsigned columns) {
  Matrix matrix(MatrixRole::Accumulator, DType::F32, rows, columns);
  Matrix twos = matrix;
  twos.fill(2);
  matrix.load(in, columns);
  const AnyVec greatest = matrix.reduce_rows([](const AnyVec& a, const AnyVec& b) { return max(a, b); });
  matrix = matrix.map_rows(greatest, std::minus<>());
  matrix = matrix.map_cells([](const MatrixCell& at, const Any& x) { return x + cast(at.column, x.type()); });
  matrix = matrix.map(twos.map_rows(cast<float>(twos.row_numbers()), std::multiplies<>()), std::plus<>());
  matrix.cast(out.type()).as_a().store(out, columns);
}

TEST_P(Matrices, ReduceRowsMapAndChangeRole) {
  for (const DType type : {DType::BF16, DType::F32, DType::I8}) {
    if (samples() && type != DType::F32) continue;
    const unsigned rows = type == DType::BF16 ? 32 : 16;
    const unsigned columns = samples() ? 16 : 32;
    Numbers in = small_numbers(std::size_t{rows} * columns);
    Numbers expected(in.size());
    for (unsigned row = 0; row < rows; ++row) {
      const auto own = std::span(in).subspan(std::size_t{row} * columns, columns);
      own[row * 5 % columns] = 3 + row;
      for (unsigned i = 0; i < columns; ++i) expected[row * columns + i] = own[i] - (3 + row) + i + 2 * row;
    }
    const AnyBuffer out = blank(in.size(), type);
    launch<shift_rows>(queue(), {1, plane()}, put(in, DType::F32), out, rows, columns);
    EXPECT_EQ(get(out), expected) << name(type);
  }
}

/// Adds the square of a matrix, less each row's greatest, to the output.
void square_through_tiles(In in, Out out) {
  const SharedTile tile(DType::F16, 32, 32);
  Matrix given(MatrixRole::Accumulator, DType::F16, 32, 32);
  given.load(in, 32);
  tile.write(given);
  sync_plane();
  const Matrix square = mma(given.as_a(), tile.read(B), Matrix(MatrixRole::Accumulator, DType::F32, 32, 32));
  const AnyVec greatest = square.reduce_rows([](const AnyVec& a, const AnyVec& b) { return max(a, b); });
  square.map_rows(greatest, std::minus<>()).for_each([&](const MatrixCell& at, const Any& x) {
    atomic_add(out, at.row * 32 + at.column, x);
  });
}

TEST(AnyPlane, HoldsMatrices) {
  const Queue queue{Device::open("check")};
  const Numbers numbers = small_numbers(1024);
  Numbers expected = product(numbers, numbers, 32);
  for (std::size_t first = 0; first < 1024; first += 32) {
    const auto row = std::span(expected).subspan(first, 32);
    const double greatest = std::ranges::max(row);
    for (double& each : row) each -= greatest;
  }
  const AnyBuffer in = upload(queue, numbers, DType::F16);
  const auto run = [&](unsigned plane) {
    const AnyBuffer out = zeros(queue, 1024, DType::F32);
    ir::Module module;
    module.facts = {.units = plane, .plane_size = plane, .aligned = true};
    trace<square_through_tiles>(module, queue.device().properties(), In(in), Out(out));
    run_ir(queue, module, 1, {slot(in), in.size(), slot(out), out.size()});
    return read(queue, out);
  };
  for (const unsigned plane : {8, 16, 32, 64}) EXPECT_EQ(run(plane), expected) << plane;
  EXPECT_ERROR("needs planes of at least 8 units, not 4", run(4));
}

void multiply_scaled(In a, In b, Slice<const AnyVec> a_scales, Slice<const AnyVec> b_scales, Out c) {
  const unsigned k = Fragment{A, a.type()}.columns();
  const auto fragment = [&](MatrixRole role, const In& from) {
    const Fragment unit{role, from.type()};
    std::vector<Any> components;
    components.reserve(unit.width());
    for (unsigned i = 0; i < unit.width(); ++i) {
      const auto [row, column] = unit.cell(i);
      components.push_back(from[role == A ? row * k + column : column * k + row]);
    }
    return concat(components);
  };
  const AnyVec left = fragment(A, a);
  const AnyVec right = fragment(B, b);
  const AnyVec sums = mma_scaled(
      left, right, splat<float>(0, Fragment{MatrixRole::Accumulator, DType::F32}.width()),
      [&](const U32& row) { return a_scales[row]; }, [&](const U32& column) { return b_scales[column]; });
  Matrix(MatrixRole::Accumulator, 16, 8, {sums}).store(c, 8);
}

TEST_P(Matrices, ScaleBlocks) {
  struct Case {
    DType values, scales;
    unsigned blocks;
    const char* instruction;
  };
  for (const Case each : {Case{E4M3, UE8M0, 1, "k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X"},
                          Case{E2M1x2, UE8M0, 2, "k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X"},
                          Case{E2M1x2, E4M3, 4, "scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3"}}) {
    if (samples() && each.blocks != 1) continue;
    const std::size_t k = each.values == E2M1x2 ? 64 : 32;
    struct Operand {
      AnyBuffer values;
      Slice<const AnyVec> scales;
      Numbers scaled;
    };
    const auto operand = [&](std::size_t count) -> Operand {
      Numbers values = small_numbers(count * k);
      Numbers scales = small_numbers(count * each.blocks);
      for (double& scale : scales) scale = std::exp2(scale) * (each.scales == E4M3 ? -1.5 : 1);
      std::vector<e2m1x2> pairs(values.size() / 2);
      for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = {e2m1(values[2 * i]), e2m1(values[2 * i + 1])};
      const AnyBuffer buffer = each.values == E2M1x2 ? AnyBuffer(queue().upload(pairs)) : put(values, each.values);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] *= std::abs(scales[i * each.blocks / k]);
      return {buffer, vectorized(put(scales, each.scales), each.blocks), values};
    };
    const Operand a = operand(16);
    const Operand b = operand(8);
    const AnyBuffer c = blank(128, DType::F32);
    launch<multiply_scaled>(queue(), {1, plane()}, a.values, b.values, a.scales, b.scales, c);
    EXPECT_EQ(get(c), product(a.scaled, transposed(b.scaled, k), k)) << each.instruction;
    if (assembles())
      assemble<multiply_scaled>("sm_120a", each.instruction, 32, a.values, b.values, a.scales, b.scales, c);
  }
}

}  // namespace
}  // namespace cubist::test
