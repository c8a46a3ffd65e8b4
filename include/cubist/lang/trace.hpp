// The untyped layer under the kernel language. Everything in `cubist::lang` is an implementation detail: the typed
// wrappers call it, and it records into the trace that is running on this thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <cubist/dtype.hpp>
#include <cubist/error.hpp>
#include <cubist/ir/opcode.hpp>

namespace cubist::lang {

struct Node;
struct Place;
class Tracer;

using ir::Opcode;

/// Stands for u32 or u64, whichever the launch uses for indices.
inline constexpr DType index_dtype{255};
/// Of an `Any` in C++. A handle has it only while it is a literal that has not yet met a value with a type.
inline constexpr DType any_dtype{254};

/// What a `Val` or a `Vec` refers to, or a literal on its way to becoming one.
struct Handle {
  enum class Kind : std::uint8_t {
    Number,     ///< The bits of a value that was made outside a trace; a complex one has a word for each part.
    Int,        ///< A literal `int`, which may wrap to unsigned.
    Signed,     ///< Another signed literal.
    Unsigned,   ///< An unsigned or `bool` literal.
    Float,      ///< A literal's real and imaginary parts, as doubles.
    Variable,   ///< A variable of the trace.
    Element,    ///< A place in memory.
    Component,  ///< One component of a vector variable.
  };

  Kind kind = Kind::Number;
  DType type = DType::U32;  ///< What it is read as.
  std::uint32_t run = 0;    ///< The run of the trace that made it.
  union {
    std::uint64_t bits[2] = {};
    Node* node;
    const Place* place;
  };
};

/// A new variable with the value of `from`; outside a trace, its number.
Handle copy(const Handle& from, Location where);
/// The same for a `Vec`, which takes its width from its first assignment if it was made from a scalar.
Handle copy_as_vector(const Handle& from, bool from_scalar, Location where);
void assign(Handle& to, const Handle& from);
/// Assigns `to` the result of an op on itself and `operand`.
void update(Opcode code, Handle& to, const Handle& operand);
/// The line that made the value, for ops that C++ gives no way to locate.
Location origin(const Handle& value);

/// An op whose result's type follows from its operands. Scalars are repeated to the width of the vectors among them.
Handle apply(Opcode code, std::initializer_list<Handle> operands, Location where,
             std::initializer_list<std::int64_t> attributes = {});
/// Converts a host number outside a trace too.
Handle convert(const Handle& value, DType to, Location where);
/// With `same_width`, the result must have as many components as the value.
Handle reinterpret(const Handle& value, DType to, Location where, bool same_width = false);
/// The handle's type, which it must have.
DType known_type(const Handle& value);

unsigned width(const Handle& value);
Handle splat(const Handle& scalar, std::int64_t width, Location where);
Handle concat(const Handle* parts, std::size_t count, Location where);
Handle extract(const Handle& vector, std::int64_t first, std::int64_t count, Location where);
/// A place that reads and writes one component, at a literal or a run-time index.
Handle component(const Handle& vector, const Handle& index, Location where);

/// Storage that lasts until the end of the run, and whose objects are never destroyed.
void* allocate(std::size_t size, std::size_t alignment);

/// While one is alive, device values are made and copied as they are outside a trace: without recording anything.
class Pause {
public:
  Pause();
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { resume(); }

  void resume();

private:
  Tracer* tracer_;
};

}  // namespace cubist::lang
