#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.hpp"

namespace {

int run(int argc, char **argv) {
  namespace tool = cubist::tool;
  CLI::App app("Lists devices, and compiles and optimises cubist IR.",
               "cubist");
  app.require_subcommand(1);
  std::string path;
  std::string target;
  std::vector<std::string> passes{"define", "optimize"};
  bool locations = false;

  app.add_subcommand("devices", "List the devices, and why a backend has none")
      ->callback([] { std::cout << tool::devices(); });

  CLI::App *compile =
      app.add_subcommand("compile", "Print the code for a target");
  compile
      ->add_option("file", path,
                   "IR text, as CUBIST_DUMP writes it; - for standard input")
      ->required();
  compile
      ->add_option(
          "-t,--target", target,
          "ptx:sm_90 or the like; llvm, llvm:sse2, llvm:avx2 or llvm:avx512")
      ->required();
  compile->callback([&] { std::cout << tool::compile(path, target); });

  CLI::App *opt = app.add_subcommand("opt", "Print the IR after passes");
  opt->add_option("file", path, "IR text; - for standard input")->required();
  opt->add_option("-p,--passes", passes,
                  "In order, with commas: " + tool::pass_names())
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
  opt->add_flag("-l,--locations", locations, "Print each op's file and line");
  opt->callback([&] { std::cout << tool::opt(path, passes, locations); });

  CLI11_PARSE(app, argc, argv);
  if (!std::cout.flush())
    throw std::runtime_error("cannot write the output");
  return 0;
}

} // namespace

int main(int argc, char **argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception &error) {
    std::cerr << "cubist: " << error.what() << '\n';
    return 1;
  }
}
