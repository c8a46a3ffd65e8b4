// Making, interning and querying types. type_text.cpp prints and parses them.
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <tuple>

#include <cubist/ir/type.hpp>

#include "support/fail.hpp"

namespace cubist {
namespace {

struct ScalarRow {
  const char* name;
  ir::TypeClass type_class;
  unsigned size;
};

/// In the order of DType.
constexpr std::array<ScalarRow, dtype_count> scalar_rows{{
    {"bool", ir::Boolean, 1},   {"i8", ir::Signed, 1},        {"i16", ir::Signed, 2},     {"i32", ir::Signed, 4},
    {"i64", ir::Signed, 8},     {"u8", ir::Unsigned, 1},      {"u16", ir::Unsigned, 2},   {"u32", ir::Unsigned, 4},
    {"u64", ir::Unsigned, 8},   {"f16", ir::Float, 2},        {"bf16", ir::Float, 2},     {"tf32", ir::Minifloat, 4},
    {"flex32", ir::Float, 4},   {"f32", ir::Float, 4},        {"f64", ir::Float, 8},      {"e4m3", ir::Minifloat, 1},
    {"e5m2", ir::Minifloat, 1}, {"ue8m0", ir::Minifloat, 1},  {"e3m2", ir::Minifloat, 1}, {"e2m3", ir::Minifloat, 1},
    {"e2m1", ir::Minifloat, 1}, {"e2m1x2", ir::Minifloat, 1}, {"c32", ir::Complex, 8},    {"c64", ir::Complex, 16},
}};

std::size_t row_of(DType type) {
  const auto row = static_cast<std::size_t>(type);
  if (row >= dtype_count) fail("{} is not a DType", row);
  return row;
}

}  // namespace

const char* name(DType type) { return scalar_rows[row_of(type)].name; }

namespace ir {

/// Owns every type. Scalars and vectors, which passes ask for all the time, are found without a lock.
class Type::Context {
  struct Scalars {
    constexpr Scalars() {
      for (std::size_t i = 0; i < dtype_count; ++i) {
        const ScalarRow& row = scalar_rows[i];
        Node& node = nodes[i];
        node.dtype = static_cast<DType>(i);
        node.type_class = row.type_class;
        node.scalar_bits = node.dtype == DType::Bool ? 1 : node.dtype == DType::E2M1 ? 4 : 8 * row.size;
        node.size = node.alignment = row.size;
        node.element = &node;
      }
    }
    std::array<Node, dtype_count> nodes{};
  };

public:
  static const Node* scalar(DType type) {
    static constinit const Scalars scalars;
    return &scalars.nodes[row_of(type)];
  }

  static const Node* vector(DType type, unsigned width) {
    static constinit std::array<std::array<std::atomic<const Node*>, max_vector_width + 1>, dtype_count> known{};
    std::atomic<const Node*>& slot = known[row_of(type)][width];
    if (const Node* found = slot.load(std::memory_order_acquire)) return found;
    Node node = wrapping(TypeKind::Vector, type);
    node.width = width;
    node.size *= width;
    if (std::has_single_bit(width)) node.alignment *= width;
    const Node* made = intern(node).node_;
    slot.store(made, std::memory_order_release);
    return made;
  }

  /// A node that answers as `inner` does, but is its own element.
  static Node wrapping(TypeKind kind, Type inner) {
    Node node = *inner.node_;
    node.kind = kind;
    node.length = 0;
    node.inner = inner.node_;
    node.element = nullptr;
    node.parameters = {};
    return node;
  }

  static Node array_of(TypeKind kind, Type element, std::uint64_t length) {
    constexpr std::uint64_t max_bytes = std::uint64_t{1} << 62;
    if (!element.is_sized()) fail("an array cannot hold {}, which has no size", element.text());
    if (length > max_bytes / element.size()) fail("an array of {} x {} is too large", length, element.text());
    Node node = wrapping(kind, element);
    node.element = element.node_;
    node.length = length;
    node.size *= length;
    return node;
  }

  /// The one copy of `node`. A node with no element becomes its own.
  static Type intern(const Node& node) {
    // Never destroyed, since static objects may use types as the process ends.
    static Context& context = *new Context;
    const std::scoped_lock lock(context.mutex_);
    const Key key{node.kind,      node.space, node.width, node.alignment, node.size, Type(node.inner).hash(),
                  node.parameters};
    Node& kept = context.nodes_.try_emplace(key, node).first->second;
    if (!kept.element) kept.element = &kept;
    return Type(&kept);
  }

private:
  using Key = std::tuple<TypeKind, Space, unsigned, unsigned, std::uint64_t, std::size_t, decltype(Node::parameters)>;

  std::mutex mutex_;
  std::map<Key, Node> nodes_;
};

namespace {

template <class... Fields>
std::array<std::uint32_t, 7> parameters(Fields... fields) {
  return {static_cast<std::uint32_t>(fields)...};
}

void check_rank(unsigned rank) {
  if (rank < 1 || rank > max_tensor_rank) fail("a tensor's rank is from 1 to {}, not {}", max_tensor_rank, rank);
}

void check_kind(Type type, TypeKind kind, const char* what) {
  if (type.kind() != kind) fail("{} is not {}", type.text(), what);
}

/// `first` is the 8-bit type of the wanted signedness.
Type as_integer(Type type, DType first) {
  const std::uint64_t size = type.scalar().size();
  if (size > 8) fail("no integer is as large as {}", type.scalar().text());
  return type.with(static_cast<DType>(static_cast<int>(first) + std::countr_zero(size)));
}

}  // namespace

Type::Type(DType scalar) : node_(Context::scalar(scalar)) {}

Type Type::vector(DType scalar, unsigned width) {
  if (width == 1) return scalar;
  if (width == 0 || width > max_vector_width) fail("a vector's width is from 1 to {}, not {}", max_vector_width, width);
  return Type(Context::vector(scalar, width));
}

Type Type::bytes(std::uint64_t size, unsigned alignment) {
  if (!std::has_single_bit(alignment)) fail("an alignment is a power of two, not {}", alignment);
  return Context::intern({.kind = TypeKind::Bytes, .alignment = alignment, .size = size});
}

Type Type::array(Type element, std::uint64_t length) {
  return Context::intern(Context::array_of(TypeKind::Array, element, length));
}

Type Type::runtime_array(Type element) {
  return Context::intern(Context::array_of(TypeKind::RuntimeArray, element, 0));
}

Type Type::pointer(Type pointee, Space space) {
  Node node = Context::wrapping(TypeKind::Pointer, pointee);
  node.space = space;
  node.size = node.alignment = 8;
  node.element = pointee.node_->element;
  return Context::intern(node);
}

Type Type::atomic(Type value) {
  if (!value.is(Signed | Unsigned | Float)) fail("an atomic holds integers or floats, not {}", value.text());
  return Context::intern(Context::wrapping(TypeKind::Atomic, value));
}

Type Type::matrix(DType scalar, MatrixInfo info) {
  if (info.m == 0 || info.n == 0 || info.k == 0) fail("a matrix cannot be {} x {} x {}", info.m, info.n, info.k);
  Node node = Context::wrapping(TypeKind::Matrix, scalar);
  node.size = 0;
  node.element = node.inner;
  node.parameters = parameters(info.role, info.m, info.n, info.k, info.layout, info.scope);
  return Context::intern(node);
}

Type Type::barrier(BarrierLevel level) {
  return Context::intern({.kind = TypeKind::Barrier, .alignment = 8, .size = 8, .parameters = parameters(level)});
}

Type Type::barrier_token(Type barrier) {
  check_kind(barrier, TypeKind::Barrier, "a barrier");
  return Context::intern(Context::wrapping(TypeKind::BarrierToken, barrier));
}

Type Type::tensor_map() { return Context::intern({.kind = TypeKind::TensorMap, .alignment = 128, .size = 128}); }

Type Type::tensor_layout(TensorLayoutInfo info) {
  check_rank(info.rank);
  const auto fields = parameters(info.rank, info.edge, info.edge == EdgeMode::Constant ? info.constant : 0);
  return Context::intern({.kind = TypeKind::TensorLayout, .alignment = 8, .parameters = fields});
}

Type Type::tensor_view(TensorViewInfo info) {
  check_rank(info.rank);
  auto fields = parameters(info.rank, info.has_dimensions);
  unsigned seen = 0;
  for (unsigned i = 0; i < info.rank; ++i) {
    const unsigned axis = info.permutation[i];
    if (axis >= info.rank || (seen >> axis & 1) != 0) {
      fail("a tensor view of rank {} names each axis once, so axis {} cannot come at position {}", info.rank, axis, i);
    }
    seen |= 1U << axis;
    fields[2 + i] = axis;
  }
  return Context::intern({.kind = TypeKind::TensorView, .alignment = 8, .parameters = fields});
}

Type Type::as_unsigned() const { return as_integer(*this, DType::U8); }
Type Type::as_signed() const { return as_integer(*this, DType::I8); }

std::uint64_t Type::part_count() const { return is_vector() ? width() : length(); }

Type Type::part(std::uint64_t index) const {
  if (index >= part_count()) fail("{} has {} parts, so it has no part {}", text(), part_count(), index);
  return inner();
}

MatrixInfo Type::matrix_info() const {
  check_kind(*this, TypeKind::Matrix, "a matrix");
  const auto& fields = node_->parameters;
  return {static_cast<MatrixRole>(fields[0]), fields[1], fields[2], fields[3], static_cast<MatrixLayout>(fields[4]),
          static_cast<MatrixScope>(fields[5])};
}

BarrierLevel Type::barrier_level() const {
  const Type owner = kind() == TypeKind::BarrierToken ? inner() : *this;
  check_kind(owner, TypeKind::Barrier, "a barrier");
  return static_cast<BarrierLevel>(owner.node_->parameters[0]);
}

TensorLayoutInfo Type::tensor_layout_info() const {
  check_kind(*this, TypeKind::TensorLayout, "a tensor layout");
  const auto& fields = node_->parameters;
  return {fields[0], static_cast<EdgeMode>(fields[1]), fields[2]};
}

TensorViewInfo Type::tensor_view_info() const {
  check_kind(*this, TypeKind::TensorView, "a tensor view");
  const auto& fields = node_->parameters;
  TensorViewInfo info{fields[0], fields[1] != 0};
  for (unsigned i = 0; i < info.rank; ++i) info.permutation[i] = static_cast<std::uint8_t>(fields[2 + i]);
  return info;
}

}  // namespace ir
}  // namespace cubist
