// What each IR type answers, and its text form.
#include <gtest/gtest.h>

#include <cubist/ir/type.hpp>

#include "support/devices.hpp"

namespace cubist::ir {
namespace {

TEST(IrTypes, TextSizeAndAlignment) {
  struct Row {
    Type type;
    const char* text;
    std::uint64_t size;
    unsigned alignment;
  };
  const Type f16x4 = Type::vector(DType::F16, 4);
  const Type barrier = Type::barrier(BarrierLevel::Cube);
  const std::vector<Row> rows{
      {DType::Bool, "bool", 1, 1},
      {DType::I16, "i16", 2, 2},
      {DType::U64, "u64", 8, 8},
      {DType::BF16, "bf16", 2, 2},
      {DType::TF32, "tf32", 4, 4},
      {DType::Flex32, "flex32", 4, 4},
      {DType::UE8M0, "ue8m0", 1, 1},
      {DType::E2M3, "e2m3", 1, 1},
      {DType::E2M1x2, "e2m1x2", 1, 1},
      {DType::C32, "c32", 8, 8},
      {DType::C64, "c64", 16, 16},
      {f16x4, "f16x4", 8, 8},
      {Type::vector(DType::F32, 3), "f32x3", 12, 4},
      {Type::vector(DType::E2M1, 2), "e2m1x1x2", 2, 2},
      {Type::vector(DType::E2M1x2, 2), "e2m1x2x2", 2, 2},
      {Type::atomic(f16x4), "atomic<f16x4>", 8, 8},
      {Type::array(Type::array(f16x4, 3), 5), "[5 x [3 x f16x4]]", 120, 8},
      {Type::runtime_array(DType::I16), "[i16]", 0, 2},
      {Type::bytes(0, 1), "bytes<0, 1>", 0, 1},
      {Type::pointer(Type::runtime_array(Type::bytes(12, 4)), Space::Shared), "ptr<shared, [bytes<12, 4>]>", 8, 8},
      {Type::matrix(DType::F16, {MatrixRole::B, 32, 8, 16, MatrixLayout::ColumnMajor, MatrixScope::Cube}),
       "matrix<b, 32, 8, 16, f16, column_major, cube>", 0, 2},
      {barrier, "barrier<cube>", 8, 8},
      {Type::barrier_token(barrier), "token<barrier<cube>>", 8, 8},
      {Type::tensor_map(), "tensor_map", 128, 128},
      {Type::tensor_layout({2, EdgeMode::Constant, 7}), "tensor_layout<2, constant, 7>", 0, 8},
      {Type::tensor_layout({5, EdgeMode::MirroredRepeat}), "tensor_layout<5, mirrored_repeat>", 0, 8},
      {Type::tensor_view({3, true, {2, 0, 1}}), "tensor_view<dimensions, 2, 0, 1>", 0, 8},
  };
  for (const Row& row : rows) {
    EXPECT_EQ(row.type.text(), row.text);
    EXPECT_TRUE(Type::parse(row.text) == row.type) << row.text;
    EXPECT_EQ(row.type.size(), row.size) << row.text;
    EXPECT_EQ(row.type.alignment(), row.alignment) << row.text;
  }
}

TEST(IrTypes, EveryVectorAnswersAndParsesBack) {
  for (unsigned i = 0; i < dtype_count; ++i) {
    const Type scalar = static_cast<DType>(i);
    EXPECT_TRUE(scalar.with_width(1) == scalar && Type::parse(scalar.text()) == scalar && scalar.part_count() == 0);
    for (const unsigned width : {2U, 3U, 16U, Type::max_vector_width}) {
      const Type vector = scalar.with_width(width);
      EXPECT_TRUE(Type::parse(vector.text()) == vector) << vector.text();
      EXPECT_TRUE(vector.element() == vector && vector.scalar() == scalar && vector.part(width - 1) == scalar);
      EXPECT_EQ(vector.part_count(), width);
      EXPECT_EQ(vector.size_bits(), 8 * width * scalar.size());
      EXPECT_EQ(vector.alignment(), (width == 3 ? 1 : width) * scalar.alignment());
      EXPECT_EQ(vector.packing_factor(), scalar == DType::E2M1x2 ? 2 : 1);
    }
  }
}

TEST(IrTypes, ContainersAnswerForWhatTheyHold) {
  const Type pointer = Type::parse("ptr<local, [6 x e2m1x2x4]>");
  EXPECT_EQ(pointer.width(), 4);
  EXPECT_EQ(pointer.packing_factor(), 2);
  EXPECT_EQ(pointer.element().text(), "e2m1x2x4");
  EXPECT_EQ(pointer.part_count(), 0);
  EXPECT_EQ(pointer.inner().part_count(), 6);
  EXPECT_TRUE(pointer.inner().part(5) == pointer.element());
  EXPECT_EQ(Type::parse("atomic<f32x2>").width(), 2);
  EXPECT_FALSE(Type::parse("atomic<f32>").is_float());
  EXPECT_TRUE(Type::parse("token<barrier<unit>>").barrier_level() == BarrierLevel::Unit);
  const Type matrix = Type::parse("matrix<a, 32, 8, 16, bf16, row_major, plane>");
  EXPECT_TRUE(matrix.element() == DType::BF16 && matrix.matrix_info().rows() == 32 &&
              matrix.matrix_info().columns() == 16);
}

TEST(IrTypes, TypesThatDifferInOneParameterAreDistinct) {
  const std::vector<const char*> texts{"ptr<global, [f32]>",
                                       "ptr<shared, [f32]>",
                                       "ptr<shared, [i32]>",
                                       "[f32]",
                                       "[0 x f32]",
                                       "[1 x f32]",
                                       "bytes<8, 4>",
                                       "bytes<8, 8>",
                                       "barrier<unit>",
                                       "barrier<cube>",
                                       "token<barrier<unit>>",
                                       "tensor_view<dimensions, 0>",
                                       "tensor_view<no_dimensions, 0>"};
  for (const char* text : texts) Type::parse(text);
  for (const char* text : texts) EXPECT_EQ(Type::parse(text).text(), text);
}

TEST(IrTypes, ParsingAPrefixLeavesTheRest) {
  std::string_view text = " [ 4 x f32x2 ], i32";
  EXPECT_EQ(Type::parse_prefix(text).text(), "[4 x f32x2]");
  EXPECT_EQ(text, ", i32");
}

TEST(IrTypes, BadTypesAreRefusedWithTheCause) {
  const std::vector<std::pair<std::string, const char*>> rows{
      {"f33", "expected a type, found 'f33'"},
      {"", "expected a type, found the end of the line"},
      {"f32 f32", "expected the end of the type"},
      {"f32x0", "width is from 1 to 1024, not 0"},
      {"f32x1025", "not 1025"},
      {"[4 f32]", "expected 'x'"},
      {"[99999999999999999999 x u8]", "a number of up to 64 bits"},
      {"[4611686018427387904 x u16]", "is too large"},
      {"[4 x [f32]]", "cannot hold [f32], which has no size"},
      {"bytes<8, 3>", "a power of two, not 3"},
      {"ptr<heap, f32>", "an address space, found 'heap'"},
      {"atomic<bool>", "integers or floats, not bool"},
      {"token<u64>", "u64 is not a barrier"},
      {"matrix<a, 16, 0, 16, f16, undefined, plane>", "cannot be 16 x 0 x 16"},
      {"matrix<a, 16, 16, 16, f16x2, undefined, plane>", "a scalar type"},
      {"tensor_layout<6, clamp>", "rank is from 1 to 5, not 6"},
      {"tensor_view<dimensions, 1, 1>", "axis 1 cannot come at position 1"},
      {std::string(100000, '['), "nest more than 256 deep"},
  };
  for (const auto& row : rows) EXPECT_ERROR(row.second, Type::parse(row.first));
  EXPECT_ERROR("f32x4 has 4 parts, so it has no part 4", Type::parse("f32x4").part(4));
  EXPECT_ERROR("f32 is not a matrix", Type(DType::F32).matrix_info());
}

}  // namespace
}  // namespace cubist::ir
