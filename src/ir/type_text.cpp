// The text form of types, in both directions. docs/types.md describes it.
#include <algorithm>
#include <charconv>
#include <optional>
#include <span>

#include <cubist/ir/type.hpp>

#include "support/fail.hpp"

namespace cubist::ir {
namespace {

constexpr unsigned max_depth = 256;

// Each list is in the order of its enum.
constexpr std::array space_words{"global", "shared", "local", "register", "constant"};
constexpr std::array role_words{"a", "b", "accumulator"};
constexpr std::array layout_words{"undefined", "row_major", "column_major"};
constexpr std::array scope_words{"plane", "cube"};
constexpr std::array level_words{"unit", "cube"};
constexpr std::array edge_words{"undefined", "constant", "clamp", "repeat", "mirrored_repeat"};
constexpr std::array dimension_words{"no_dimensions", "dimensions"};

/// A vector of two e2m1, whose regular name belongs to the packed scalar.
constexpr std::string_view unpacked_pair = "e2m1x1x2";

using Words = std::span<const char* const>;

template <class Enum>
const char* word_for(Words words, Enum value) {
  return words[static_cast<std::size_t>(value)];
}

std::string vector_text(Type type) {
  if (type == Type::vector(DType::E2M1, 2)) return std::string(unpacked_pair);
  return fmt::format("{}x{}", name(type.dtype()), type.width());
}

std::string matrix_text(Type type) {
  const MatrixInfo info = type.matrix_info();
  return fmt::format("matrix<{}, {}, {}, {}, {}, {}, {}>", word_for(role_words, info.role), info.m, info.n, info.k,
                     name(type.dtype()), word_for(layout_words, info.layout), word_for(scope_words, info.scope));
}

std::string tensor_layout_text(TensorLayoutInfo info) {
  const std::string constant = info.edge == EdgeMode::Constant ? fmt::format(", {}", info.constant) : "";
  return fmt::format("tensor_layout<{}, {}{}>", info.rank, word_for(edge_words, info.edge), constant);
}

std::string tensor_view_text(TensorViewInfo info) {
  std::string text = fmt::format("tensor_view<{}", word_for(dimension_words, info.has_dimensions));
  for (unsigned i = 0; i < info.rank; ++i) text += fmt::format(", {}", info.permutation[i]);
  return text + ">";
}

template <class Number>
std::optional<Number> to_number(std::string_view digits) {
  Number value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

std::optional<DType> find_scalar(std::string_view word) {
  for (unsigned i = 0; i < dtype_count; ++i) {
    if (word == name(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  return std::nullopt;
}

/// The scalar or vector with this name, or no type.
Type find_value_type(std::string_view word) {
  if (const auto scalar = find_scalar(word)) return *scalar;
  if (word == unpacked_pair) return Type::vector(DType::E2M1, 2);
  const std::size_t split = word.rfind('x');
  if (split == std::string_view::npos) return {};
  const auto scalar = find_scalar(word.substr(0, split));
  const auto width = to_number<unsigned>(word.substr(split + 1));
  return scalar && width ? Type::vector(*scalar, *width) : Type();
}

class TypeParser {
public:
  explicit TypeParser(std::string_view& text) : text_(text) {}

  Type type(unsigned depth = 0) {
    if (depth > max_depth) fail("types nest more than {} deep", max_depth);
    if (accept('[')) return array(depth);
    const std::string_view head = peek_word();
    const Type plain = head == "tensor_map" ? Type::tensor_map() : find_value_type(head);
    if (!plain) return with_parameters(head, depth);
    text_.remove_prefix(head.size());
    return plain;
  }

  void expect_end() {
    skip_blanks();
    if (!text_.empty()) expected("the end of the type");
  }

private:
  Type with_parameters(std::string_view head, unsigned depth) {
    Type result;
    if (open(head, "ptr")) {
      const auto space = choice<Space>(space_words, "an address space");
      result = Type::pointer(next().type(depth + 1), space);
    } else if (open(head, "bytes")) {
      const auto size = number<std::uint64_t>();
      result = Type::bytes(size, next().number<unsigned>());
    } else if (open(head, "atomic")) {
      result = Type::atomic(type(depth + 1));
    } else if (open(head, "matrix")) {
      result = matrix();
    } else if (open(head, "barrier")) {
      result = Type::barrier(choice<BarrierLevel>(level_words, "unit or cube"));
    } else if (open(head, "token")) {
      result = Type::barrier_token(type(depth + 1));
    } else if (open(head, "tensor_layout")) {
      result = tensor_layout();
    } else if (open(head, "tensor_view")) {
      result = tensor_view();
    } else {
      expected("a type");
    }
    expect('>');
    return result;
  }

  Type array(unsigned depth) {
    const std::string_view first = peek_word();
    std::optional<std::uint64_t> length;
    if (!first.empty() && first[0] >= '0' && first[0] <= '9') {
      length = number<std::uint64_t>();
      expect('x');
    }
    const Type element = type(depth + 1);
    expect(']');
    return length ? Type::array(element, *length) : Type::runtime_array(element);
  }

  Type matrix() {
    MatrixInfo info;
    info.role = choice<MatrixRole>(role_words, "a, b or accumulator");
    for (unsigned* side : {&info.m, &info.n, &info.k}) *side = next().number<unsigned>();
    const auto scalar = find_scalar(next().peek_word());
    if (!scalar) expected("a scalar type");
    text_.remove_prefix(peek_word().size());
    info.layout = next().choice<MatrixLayout>(layout_words, "a matrix layout");
    info.scope = next().choice<MatrixScope>(scope_words, "plane or cube");
    return Type::matrix(*scalar, info);
  }

  Type tensor_layout() {
    TensorLayoutInfo info;
    info.rank = number<unsigned>();
    info.edge = next().choice<EdgeMode>(edge_words, "an edge mode");
    if (info.edge == EdgeMode::Constant) info.constant = next().number<std::uint32_t>();
    return Type::tensor_layout(info);
  }

  Type tensor_view() {
    TensorViewInfo info;
    info.has_dimensions = choice<bool>(dimension_words, "dimensions or no_dimensions");
    while (info.rank < max_tensor_rank && accept(',')) info.permutation[info.rank++] = number<std::uint8_t>();
    return Type::tensor_view(info);
  }

  template <class Enum>
  Enum choice(Words words, const char* what) {
    const std::string_view word = peek_word();
    const auto found = std::ranges::find(words, word);
    if (found == words.end()) expected(what);
    text_.remove_prefix(word.size());
    return static_cast<Enum>(found - words.begin());
  }

  template <class Number>
  Number number() {
    const std::string_view digits = peek_word();
    const std::optional<Number> value = to_number<Number>(digits);
    if (!value) expected(fmt::format("a number of up to {} bits", 8 * sizeof(Number)));
    text_.remove_prefix(digits.size());
    return *value;
  }

  /// Moves past `keyword<` if the word ahead, `head`, is that keyword.
  bool open(std::string_view head, std::string_view keyword) {
    if (head != keyword) return false;
    text_.remove_prefix(head.size());
    expect('<');
    return true;
  }

  /// Moves past the comma before a parameter.
  TypeParser& next() {
    expect(',');
    return *this;
  }

  void skip_blanks() { text_.remove_prefix(std::min(text_.find_first_not_of(" \t"), text_.size())); }

  std::string_view peek_word() {
    skip_blanks();
    const auto in_word = [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
    };
    return {text_.begin(), std::find_if_not(text_.begin(), text_.end(), in_word)};
  }

  bool accept(char symbol) {
    skip_blanks();
    if (!text_.starts_with(symbol)) return false;
    text_.remove_prefix(1);
    return true;
  }

  void expect(char symbol) {
    if (!accept(symbol)) expected(fmt::format("'{}'", symbol));
  }

  [[noreturn]] void expected(std::string_view what) {
    constexpr std::size_t max_shown = 40;
    const std::size_t length = std::clamp<std::size_t>(peek_word().size(), 1, max_shown);
    if (text_.empty() || text_[0] == '\n' || text_[0] == '\r') fail("expected {}, found the end of the line", what);
    fail("expected {}, found '{}'", what, text_.substr(0, length));
  }

  std::string_view& text_;
};

}  // namespace

const char* name(Space space) { return word_for(space_words, space); }

std::string Type::text() const {
  if (!node_) return "no type";
  switch (kind()) {
  case TypeKind::Scalar: return name(dtype());
  case TypeKind::Vector: return vector_text(*this);
  case TypeKind::Bytes: return fmt::format("bytes<{}, {}>", size(), alignment());
  case TypeKind::Array: return fmt::format("[{} x {}]", length(), inner().text());
  case TypeKind::RuntimeArray: return fmt::format("[{}]", inner().text());
  case TypeKind::Pointer: return fmt::format("ptr<{}, {}>", name(space()), inner().text());
  case TypeKind::Atomic: return fmt::format("atomic<{}>", inner().text());
  case TypeKind::Matrix: return matrix_text(*this);
  case TypeKind::Barrier: return fmt::format("barrier<{}>", word_for(level_words, barrier_level()));
  case TypeKind::BarrierToken: return fmt::format("token<{}>", inner().text());
  case TypeKind::TensorMap: return "tensor_map";
  case TypeKind::TensorLayout: return tensor_layout_text(tensor_layout_info());
  case TypeKind::TensorView: return tensor_view_text(tensor_view_info());
  }
  throw InternalError("a type of no known kind");
}

Type Type::parse_prefix(std::string_view& text) { return TypeParser(text).type(); }

Type Type::parse(std::string_view text) {
  TypeParser parser(text);
  const Type type = parser.type();
  parser.expect_end();
  return type;
}

}  // namespace cubist::ir
