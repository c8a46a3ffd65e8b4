#include "targets/llvm/lines.hpp"

namespace cubist::targets::llvm {

SourceLines::SourceLines(Globals& globals, const ir::Function& function) : globals_(globals) {
  const unsigned source = file(function.body().first->location.file);
  if (globals.compile_unit == 0) {
    globals.compile_unit = globals.node(text_of("distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !",
                                                source, ", emissionKind: LineTablesOnly)"));
    const unsigned version = globals.node(R"(!{i32 2, !"Debug Info Version", i32 3})");
    globals.declare(text_of("!llvm.dbg.cu = !{!", globals.compile_unit, "}\n!llvm.module.flags = !{!", version, "}"));
  }
  function_ = globals.node(text_of("distinct !DISubprogram(name: ", quoted(function.name), ", file: !", source,
                                   ", type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, unit: !",
                                   globals.compile_unit, ")"));
}

unsigned SourceLines::file(std::string_view path) {
  return globals_.node(text_of("!DIFile(filename: ", quoted(path), ", directory: \"\")"));
}

std::string SourceLines::of(Location location) {
  unsigned& scope = scopes_[location.file];
  if (scope == 0) {
    scope = globals_.node(
        text_of("!DILexicalBlockFile(scope: !", function_, ", file: !", file(location.file), ", discriminator: 0)"));
  }
  return text_of(", !dbg !DILocation(line: ", location.line, ", scope: !", scope, ")");
}

}  // namespace cubist::targets::llvm
