// Mistakes that must not compile. The compiler must mention each marked line, and print the text after its mark.
// clang-format off
#include <span>

#include <cubist/cubist.hpp>

using namespace cubist;

void native_control(Slice<float> a, F32 x, U32 n) {
  if (x > 0) a[0] = 1;  // error: Val<bool>
  while (n > 0) --n;  // error: Val<bool>
  a[0] = x > 0 ? x : -x;  // error: Val<bool>
  a[0] = std::max(x, x);  // error: Val<bool>
  auto* address = &a[0];  // error: deleted
  a = a.slice(1);  // error: deleted
}

void read_only(Slice<const float> a) {
  a[0] = 1;  // error: const
  atomic_add(a, 0, 1);  // error: an atomic update needs a slice that is not const
}

void host_while(bool go) {
  while_ (go) {}  // error: constant expression
}

void literals(I32 i, F32 x, Bool b) {
  i = i * 0.5;  // error: a fractional literal does not mix with an integer: cast<float>(x) first
  b = 1;  // error: a Bool is made from true or false, not a number
  x = x * c32(1, 2);  // error: a complex literal mixes only with complex values
  x = select(b, 2.5, 1);  // error: two literals in a select must have the same type
}

void mixing(I32 i, U32 u, F32 x, F64 wide, Vec<float> v) {
  x + i;  // error: device values of different types do not mix: use cast<T>(x)
  u < i;  // error: device values of different types do not mix: use cast<T>(x)
  wide += x;  // error: device values of different types do not mix: use cast<T>(x)
  u = absolute_pos();  // error: device values of different types do not mix: use cast<T>(x)
  min(u, wide);  // error: device values of different types do not mix: use cast<T>(x)
  x = v;  // error: a Vec is not a scalar: take a component, as in v[0]
}

void operand_types(Slice<float> a, I32 i, F32 x, Bool b, Vec<bool> mask) {
  if_ (i) {}  // error: a condition is one Bool: compare a number with 0, or reduce a vector
  while_ (x) {}  // error: a loop's condition is one Bool: compare a number with 0
  mask && b;  // error: && and || take Bools: compare a number, and use & or | on vectors
  !i;  // error: ! takes a Bool: compare a number with 0
  ~b;  // error: ~ takes an integer: negate a Bool with !
  a[x];  // error: an index or a count is one integer
  i << x;  // error: a shift count is an integer
  range(F64(1));  // error: a range counts in integers
  make_complex(i, i);  // error: the parts of a complex number are f32 or f64
  reinterpret<float>(absolute_pos());  // error: the size of an Index depends on the launch: cast it to U32 or U64
  i / FastDivisor(3);  // error: a FastDivisor divides a U32, a U64 or an Index
}

struct WithVector { Vec<float> v; };
struct WithHostField { F32 x; int count; };
struct Private { Private(); F32 x; };
struct Pair { F32 x; I32 y; };
struct Swapped { int y; float x; };

void memory(Slice<float> a, Slice<WithHostField> mixed, Buffer<int> ints, Buffer<Swapped> swapped) {
  shared<WithVector>(4);  // error: a Vec has no fixed size, so a struct in memory cannot hold one: use Float4
  local<Index>(4);  // error: an Index has no fixed size, so memory cannot hold one: use U32 or U64
  local<Private>(4);  // error: memory holds numbers, and plain structs and arrays of them
  mixed[0];  // error: a struct in device memory has device values for fields: F32, not float
  shared<Vec<float>>(4);  // error: give the vectors a width after the other arguments
  local<float>(4, 2);  // error: only a Vec has a width
  Slice<float> wrong_type = ints;  // error: the buffer's elements differ from the slice's in type or layout
  Slice<Pair> wrong_layout = swapped;  // error: the buffer's elements differ from the slice's in type or layout
  constant_table<Pair>(std::vector<Swapped>(1));  // error: the table's values differ from its elements in type or layout
}

struct Many { int a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D, E, F, G; };
void takes_a_pointer(const float*);
void takes_a_buffer(Buffer<float>);
void takes_a_span(std::span<F32>);
void takes_a_class(Private);
void takes_many(Many);
F32 gives_a_value();
void never_throws() noexcept;
F32& gives_a_reference(F32&);
constexpr auto generic = [](auto) {};

void launches(const Queue& q, F32 x) {
  launch<takes_a_pointer>(q, {1, 1}, nullptr);  // error: a kernel cannot take a pointer: pass a Slice, or the value itself
  launch<takes_a_buffer>(q, {1, 1}, {});  // error: a kernel takes a Slice<T>, to which a Buffer<T> converts
  launch<takes_a_span>(q, {1, 1}, {});  // error: pass a std::vector or std::array, not a view
  launch<takes_a_class>(q, {1, 1}, {});  // error: another class a for_each_field(visit) member
  launch<takes_many>(q, {1, 1}, {});  // error: a struct that a kernel takes has at most 32 fields
  launch<gives_a_value>(q, {1, 1});  // error: a kernel returns void: write its result to a Slice
  launch<never_throws>(q, {1, 1});  // error: a kernel cannot be noexcept
  launch<generic>(q, {1, 1}, 1);  // error: a lambda whose parameters are not `auto`: name the instance
  call<never_throws>();  // error: a called function cannot be noexcept
  call<gives_a_reference>(x);  // error: a called function returns by value
}

void capturing(const Queue& q, int captured) {
  const auto closure = [captured](Slice<int> a) { a[0] = captured; };
  launch<closure>(q, {1, 1}, {});  // error: lambda
}
