// How values and control flow vary over the lanes of a gang, and over the gangs of a cube.
#pragma once

#include <compare>
#include <vector>

#include "targets/llvm/gangs.hpp"

namespace cubist::targets::llvm {

/// The smallest group that may differ from its neighbours.
enum class Spread : std::uint8_t { Cube, Gang, Lane };

/// What holds of a value among the units that compute it together.
struct Shape {
  enum Form : std::uint8_t {
    Unset,
    Cube,     ///< The same in all units of a cube.
    Gang,     ///< The same in all lanes of a gang.
    Linear,   ///< An integer that is lane 0's plus `stride` for each lane, wrapping.
    Regular,  ///< An integer made of positions and uniform values alone, so it may prove linear at run time.
    Varying,
  };

  Form form = Unset;
  /// How many low bits of lane 0's value are known to be 0.
  std::uint8_t zeros = 0;
  std::int64_t stride = 0;

  bool is_uniform() const { return form <= Gang; }
  /// Whether lane 0's value stands for the whole gang's.
  bool is_scalar() const { return form <= Linear; }
  Spread spread() const { return form <= Cube ? Spread::Cube : form == Gang ? Spread::Gang : Spread::Lane; }
  friend auto operator<=>(const Shape&, const Shape&) = default;
};

/// How units pass through an `if`, `switch` or `loop`.
struct Flow {
  /// Which units may take different blocks, or different jumps to this loop.
  Spread split = Spread::Cube;
  /// Which units may jump out of the op, or end in it, while others reach its end.
  Spread leak = Spread::Cube;
  bool has_barrier = false;
  bool jumps_out = false;  ///< To an enclosing loop.
  bool ends_units = false;
  unsigned yields = 0;
  unsigned continues = 0;
  const ir::Op* last_continue = nullptr;
};

/// A snapshot of one function, for one gang layout.
class Shapes {
public:
  Shapes(const ir::Function& function, std::span<const Shape> parameters, const Gangs& gangs);

  Shape of(const ir::Value& value) const;
  const Flow& flow(const ir::Op& op) const { return flows_[op.id]; }
  /// Whether units may start the next trip of this `continue`'s loop from different places, or at different times.
  bool is_staggered(const ir::Op& jump) const;

private:
  void survey(const ir::Op& op);
  void visit(const ir::Block& block);
  void visit_loop(const ir::Op& loop);
  void visit_jump(const ir::Op& jump);
  void visit_continue(const ir::Op& jump);
  /// Records that units leave all ops from `from` up to `target`, and returns which of them may go separately.
  Spread leave(const ir::Op& from, const ir::Op* target, Spread spread);
  void receive(const ir::List<ir::Value*>& variables, const ir::Op& jump, Spread mixing);
  bool raise(const ir::Value& value, Shape shape);

  Shape result_of(const ir::Op& op) const;
  Shape position(ir::Axis axis) const;
  std::optional<Shape> follow_integer(const ir::Op& op) const;
  /// The size, as a power of two, of an aligned block of numbers that holds every lane's value; 64 if none is known.
  unsigned block_bits(const ir::Value& value) const;

  const Gangs& gangs_;
  std::vector<Shape> shapes_;
  std::vector<Flow> flows_;
  std::vector<bool> unsettled_;
};

/// Whether the op ends the units that run it, or may: `exit`, `return`, or a call that can exit.
bool ends_units(const ir::Op& op);

}  // namespace cubist::targets::llvm
