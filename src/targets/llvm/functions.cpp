#include "targets/llvm/functions.hpp"

#include <map>

#include "targets/code.hpp"
#include "targets/llvm/control.hpp"
#include "targets/llvm/lanes.hpp"
#include "targets/llvm/memory.hpp"
#include "targets/llvm/planes.hpp"
#include "targets/llvm/pure_ops.hpp"
#include "targets/llvm/recut.hpp"

namespace cubist::targets::llvm {
namespace {

using ir::Opcode;

std::string_view processor(Isa isa) {
  switch (isa) {
  case Isa::Sse2: return R"("target-cpu"="x86-64")";
  case Isa::Avx2: return R"("target-cpu"="x86-64-v3" "target-features"="+fast-gather")";
  default: return R"("target-cpu"="x86-64-v4" "prefer-vector-width"="512")";
  }
}

struct Signature {
  const ir::Function* function;
  std::vector<Shape> parameters;
  bool is_full;

  friend auto operator<=>(const Signature&, const Signature&) = default;
};

/// A function returns the lanes that have not exited, and then its results.
std::string returned_type(std::span<const Type> types) {
  std::string text = "{";
  for (const Type& type : types) text += text_of(&type == types.data() ? "" : ", ", type);
  return text + "}";
}

class ModuleWriter {
public:
  explicit ModuleWriter(Assembly& assembly) : assembly_(assembly) {}

  void kernel(const ir::Function& function, std::string_view entry);
  const std::string& text() const { return text_; }

private:
  void op(Frame& frame, const Arrays& arrays, const ir::Op& op);
  void call(Frame& frame, const Arrays& arrays, const ir::Op& op);
  /// Writes the function if it is new, and gives its symbol.
  std::string function(const Signature& signature);
  void read_arguments(Frame& frame, Arrays& arrays, const ir::Function& kernel, const Reg& slots);

  Assembly& assembly_;
  std::map<Signature, std::string> symbols_;
  std::string text_;
};

void ModuleWriter::op(Frame& frame, const Arrays& arrays, const ir::Op& op) {
  if (op.code == Opcode::Call) return call(frame, arrays, op);
  if (op.code == Opcode::Store) return store(frame, arrays, op);
  if (op.code == Opcode::Misalignment) return frame.set(*op.result(), arrays.misalignment(frame, *op.operands[0]));
  if (op.code == Opcode::Fence) return fence(frame.out, op);
  Reg result = op.code == Opcode::Load                     ? load(frame, arrays, op)
               : op.has(ir::Access)                        ? atomic(frame, arrays, op)
               : (op.info().effects & ir::Convergent) != 0 ? plane_op(frame, op)
                                                           : compute_or_skip(frame, op);
  if (!op.results.empty()) frame.set(*op.result(), std::move(result));
}

void ModuleWriter::call(Frame& frame, const Arrays& arrays, const ir::Op& op) {
  Writer& out = frame.out;
  Signature signature{op.callee, {}, frame.mask.is_full};
  std::vector<Reg> arguments{frame.mask.bits};
  for (const ir::Value* operand : op.operands) {
    const Shape shape = frame.shapes.of(*operand);
    signature.parameters.push_back({std::max(shape.form, Shape::Gang), 0, shape.stride});
    arguments.push_back(operand->type.is_pointer() ? arrays.view(frame, *operand).address : frame.get(*operand));
  }
  std::vector<Type> types{frame.mask_type()};
  for (const ir::Value* result : op.results) types.push_back(frame.type(*result));
  const std::string type = returned_type(types);
  const Reg returned = out.instruction({}, "call fastcc ", type, " ", function(signature), "(", arguments, ")");
  const auto part = [&](std::size_t i) {
    return out.instruction(types[i], "extractvalue ", type, " ", returned.name, ", ", i);
  };
  for (std::size_t i = 0; i < op.results.size(); ++i) frame.set(*op.results[i], part(i + 1));
  if (ends_units(op)) {
    frame.lose_units();
    frame.mask = {part(0)};
    out.jump_unless(frame.any(frame.mask.bits), frame.skip);
  }
}

std::string ModuleWriter::function(const Signature& signature) {
  const auto [entry, is_new] =
      symbols_.try_emplace(signature, text_of("@", symbol_for(signature.function->name), ".", symbols_.size()));
  if (!is_new) return entry->second;

  const ir::Function& callee = *signature.function;
  Frame frame(assembly_, callee, signature.parameters);
  Writer& out = frame.out;
  Arrays arrays(frame, callee);
  std::vector<Reg> parameters{out.new_reg(frame.mask_type())};
  frame.mask = signature.is_full ? frame.full_mask() : Mask{parameters[0]};
  for (const ir::Value* parameter : callee.parameters()) {
    const Reg& reg = parameters.emplace_back(out.new_reg(frame.type(*parameter)));
    parameter->type.is_pointer() ? arrays.add(*parameter, reg, Tag::Any) : frame.set(*parameter, reg);
  }
  const std::vector<Reg> results =
      write_function_body(frame, callee, [&](const ir::Op& next) { op(frame, arrays, next); });

  std::vector<Type> types;
  types.reserve(results.size());
  for (const Reg& result : results) types.push_back(result.type);
  const std::string type = returned_type(types);
  std::string whole = "poison";
  for (std::size_t i = 0; i < results.size(); ++i) {
    whole = out.instruction({}, "insertvalue ", type, " ", whole, ", ", results[i], ", ", i).name;
  }
  out.statement("ret ", type, " ", whole);
  text_ += text_of("define internal fastcc ", type, " ", entry->second, "(", parameters, ") ", frame.attributes(),
                   " {\n", out.text(), "}\n\n");
  return entry->second;
}

void ModuleWriter::read_arguments(Frame& frame, Arrays& arrays, const ir::Function& kernel, const Reg& slots) {
  Writer& out = frame.out;
  Tag tag = Tag::Any;
  std::int64_t offset = 0;
  const std::span parameters = kernel.parameters();
  for (const ir::Value* parameter :
       parameters.first(parameters.size() - (assembly_.launched_width ? unsigned{RecutParameters} : 0))) {
    const Type type = type_of(parameter->type);
    const Reg value = from_stored(out, out.load(stored_type(type), out.advance(slots, offset)), type);
    offset += sizeof(std::uint64_t);
    if (parameter->type.is_pointer()) {
      if (tag == Tag::Any || !assembly_.facts.overlap) tag = assembly_.globals.new_tag();
      arrays.add(*parameter, value, tag);
    } else {
      frame.set(*parameter, value);
    }
  }
}

void set_recut_parameters(Frame& frame, std::span<ir::Value* const> parameters) {
  const auto set = [&](unsigned which, const Reg& value) {
    frame.set(*parameters[which], frame.out.resize(value, parameters[which]->type.scalar_bits()));
  };
  set(FirstUnit, frame.out.binary("mul", frame.cube_position[0], frame.assembly.facts.units.x));
  set(CubeY, frame.cube_position[1]);
  set(CubeZ, frame.cube_position[2]);
  for (unsigned axis = 0; axis < 3; ++axis) set(CubesX + axis, cube_count(frame, axis));
}

void ModuleWriter::kernel(const ir::Function& function, std::string_view entry) {
  Frame frame(assembly_, function, std::vector(function.parameters().size(), Shape{Shape::Cube}));
  Writer& out = frame.out;
  const Reg slots = out.new_reg(Type::pointer());
  frame.scratch = out.new_reg(Type::pointer());
  frame.run = out.new_reg(Type::pointer());
  Arrays arrays(frame, function);
  read_arguments(frame, arrays, function, slots);
  for (unsigned axis = 0; axis < 3; ++axis) {
    frame.cube_position.at(axis) = out.load(i64, out.advance(frame.run, std::int64_t{8} * axis));
  }
  Reg end = out.load(i64, out.advance(frame.run, offsetof(CubeRun, end_x)));
  const Label done = out.new_label();
  if (assembly_.launched_width) {
    // A run takes the new cubes that start within it, which may be none.
    const auto width = static_cast<std::uint64_t>(assembly_.facts.units.x);
    for (Reg* bound : {frame.cube_position.data(), &end}) {
      const Reg unit = out.binary("mul", *bound, *assembly_.launched_width);
      *bound = out.binary("udiv", out.binary("add", unit, width - 1), width);
    }
    out.jump_unless(out.compare("ne", frame.cube_position[0], end), done);
  }

  const Writer::Loop cubes = out.begin_loop(frame.cube_position[0]);
  frame.cube_position[0] = cubes.value;
  if (assembly_.launched_width) set_recut_parameters(frame, std::span(function.parameters()).last(RecutParameters));
  write_kernel_body(frame, function, [&](const ir::Op& next) { op(frame, arrays, next); });
  const Reg next = out.binary("add", cubes.value, 1);
  out.end_loop(cubes, next, out.compare("ne", next, end));
  out.jump(done);
  out.start(done);
  out.statement("ret void");
  text_ += text_of("define void @", entry, "(", slots, ", ptr align ", scratch_alignment, " ", frame.scratch.name, ", ",
                   frame.run, ") ", frame.attributes(), " {\n", out.text(), "}\n\n");
}

}  // namespace

std::string write_module(Assembly& assembly, const ir::Module& module, std::string_view entry) {
  ModuleWriter writer(assembly);
  writer.kernel(module.kernel(), entry);
  return text_of("target datalayout = \"e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128\"\n",
                 "target triple = \"x86_64-unknown-linux-gnu\"\n\n", writer.text(), assembly.globals.text(),
                 "attributes #0 = { nounwind ", processor(assembly.isa), " }\n");
}

}  // namespace cubist::targets::llvm
