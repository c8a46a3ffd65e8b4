#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.hpp"

namespace {

namespace tool = cubist::tool;

/// Where the subcommands' arguments go.
struct Arguments {
  std::string path;
  std::string target;
  std::string device;
  std::vector<std::string> passes{"define", "optimize"};
  bool locations = false;
  bool entries = false;
};

void add_compile(CLI::App& app, Arguments& given) {
  CLI::App* compile = app.add_subcommand("compile", "Print the code for a target");
  compile->add_option("file", given.path, "IR text, as CUBIST_DUMP writes it; - for standard input")->required();
  compile->add_option("-t,--target", given.target, tool::target_names)->required();
  compile->callback([&] { std::cout << tool::compile(given.path, given.target); });
}

void add_opt(CLI::App& app, Arguments& given) {
  CLI::App* opt = app.add_subcommand("opt", "Print the IR after passes");
  opt->add_option("file", given.path, "IR text; - for standard input")->required();
  opt->add_option("-p,--passes", given.passes, "In order, with commas: " + tool::pass_names())
      ->delimiter(',')
      ->allow_extra_args(false)
      ->capture_default_str();
  opt->add_flag("-l,--locations", given.locations, "Print each op's file and line");
  opt->callback([&] { std::cout << tool::opt(given.path, given.passes, given.locations); });
}

void add_cache(CLI::App& app, Arguments& given) {
  CLI::App* cache = app.add_subcommand("cache", "Show, clear, export or import the disk cache");
  cache->require_subcommand(0, 1);
  cache->callback([cache] {
    if (cache->get_subcommands().empty()) std::cout << tool::cache_show(false);
  });

  CLI::App* show = cache->add_subcommand("show", "Print the cache's place and size (the default)");
  show->add_flag("-a,--all", given.entries, "List each kernel and tuning result");
  show->callback([&] { std::cout << tool::cache_show(given.entries); });

  cache->add_subcommand("clear", "Remove all kernels and tuning results")->callback([] {
    std::cout << tool::cache_clear();
  });

  CLI::App* save = cache->add_subcommand("export", "Write all kernels and tuning results to a bundle");
  save->add_option("file", given.path, "The bundle")->required();
  save->callback([&] { std::cout << tool::cache_export(given.path); });

  CLI::App* load = cache->add_subcommand("import", "Add a bundle to the cache");
  load->add_option("file", given.path, "The bundle")->required();
  load->add_option("-d,--device", given.device, "The device to make its kernels ready for, if not the default one");
  load->callback([&] { std::cout << tool::cache_import(given.path, given.device); });
}

int run(int argc, char** argv) {
  CLI::App app("Lists devices, compiles and optimises cubist IR, and manages the disk cache.", "cubist");
  // Requiring a subcommand would hide the name of a mistyped one.
  app.require_subcommand(0, 1);
  Arguments given;
  app.add_subcommand("devices", "List the devices, and why a backend has none")->callback([] {
    std::cout << tool::devices();
  });
  add_compile(app, given);
  add_opt(app, given);
  add_cache(app, given);

  CLI11_PARSE(app, argc, argv);
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return 2;
  }
  if (!std::cout.flush()) throw std::runtime_error("cannot write the output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "cubist: " << error.what() << '\n';
    return 1;
  }
}
