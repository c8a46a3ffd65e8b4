#include "matrix/support.hpp"

#include <fmt/core.h>

#include <cstring>
#include <fstream>
#include <numeric>
#include <random>

#include "ir/evaluate.hpp"
#include "ir/verify.hpp"
#include "passes/passes.hpp"
#include "targets/ptx/ptx.hpp"

namespace cubist::test {
namespace {

/// What the command prints, and then its status if that is not 0.
std::string output_of(const std::string& command) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");  // NOLINT(bugprone-command-processor): the test wrote it
  std::string text;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) text += static_cast<char>(c);
  const int status = pclose(pipe);
  return status == 0 ? text : fmt::format("{}status {}", text, status);
}

}  // namespace

Numbers small_numbers(std::size_t count, DType type) {
  static std::minstd_rand engine;
  Numbers numbers(count);
  for (double& number : numbers) number = static_cast<double>(engine() % 5) - (type == DType::U8 ? 0 : 2);
  return numbers;
}

Numbers counting(std::size_t count) {
  Numbers numbers(count);
  std::ranges::iota(numbers, 0);
  return numbers;
}

Numbers product(const Numbers& a, const Numbers& b, std::size_t k) {
  const std::size_t n = b.size() / k;
  Numbers c(a.size() / k * n);
  const double* left = a.data();
  const double* right = b.data();
  for (std::size_t i = 0; i < c.size(); ++i) {
    double sum = 0;
    for (std::size_t j = 0; j < k; ++j) sum += left[i / n * k + j] * right[j * n + i % n];
    c[i] = sum;
  }
  return c;
}

Numbers transposed(const Numbers& matrix, std::size_t columns) {
  const std::size_t rows = matrix.size() / columns;
  Numbers result(matrix.size());
  for (std::size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

AnyBuffer upload(const Queue& queue, const Numbers& numbers, DType type) {
  const std::size_t size = element_bytes(type);
  std::vector<std::byte> bytes(numbers.size() * size);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const std::uint64_t bits = ir::convert(DType::F64, type, std::bit_cast<std::uint64_t>(numbers[i]));
    std::memcpy(&bytes[i * size], &bits, size);
  }
  return {queue.upload(bytes), type};
}

AnyBuffer zeros(const Queue& queue, std::size_t count, DType type) {
  return {queue.zeros<std::byte>(count * element_bytes(type)), type};
}

Numbers read(const Queue& queue, const AnyBuffer& buffer) {
  const std::size_t size = element_bytes(buffer.type());
  const std::vector<std::byte> bytes = queue.read(buffer.bytes());
  Numbers numbers(buffer.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &bytes[i * size], size);
    numbers[i] = std::bit_cast<double>(ir::convert(buffer.type(), DType::F64, bits));
  }
  return numbers;
}

bool has_program(const std::string& name) { return output_of("command -v " + name + " >/dev/null").empty(); }

std::string output_on(const std::string& command, const std::string& content) {
  std::string path = testing::TempDir() + "cubist-XXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path, std::ios::binary) << content;
  const std::string output = output_of(fmt::format("{} '{}'", command, path));
  if (output.empty()) std::remove(path.c_str());
  return output.empty() ? output : output + "\nkept " + path;
}

void expect_assembled(ir::Module& module, std::string_view architecture, std::string_view instruction) {
  ir::verify(module);
  passes::define(module);
  const std::string ptx = targets::ptx::translate(module, targets::ptx::parse_architecture(architecture)).text;
  EXPECT_TRUE(ptx.contains(instruction)) << instruction;
  EXPECT_EQ(output_on(fmt::format("ptxas -arch {} -warn-spills -o /dev/null", architecture), ptx), "");
}

void MatrixTest::SetUp() {
  OnDevice::SetUp();
  if (!has_device()) return;
  SKIP_WITHOUT(planes);
}

TEST(Assembler, NotesLostSpeed) {
  if (!has_program("ptxas")) GTEST_SKIP() << "ptxas is not on the PATH, so no test here assembles its kernels";
  constexpr const char* unbounded = R"(.version 8.1
    .target sm_90a
    .address_size 64
    .visible .entry k() { setmaxnreg.inc.sync.aligned.u32 232; exit; })";
  EXPECT_TRUE(contains(output_on("ptxas -arch sm_90a -o /dev/null", unbounded), "Performance Loss"));
}

}  // namespace cubist::test
