// The files of a model. Each error names its file.
#pragma once

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include <cubist/lang/tensor.hpp>

namespace cubist::gpt2 {

[[noreturn]] void refuse(const std::filesystem::path& file, std::string_view reason);
std::ifstream open(const std::filesystem::path& file);

/// Returns `use(json)`, and refuses the file if its text is not JSON or lacks what `use` asks for.
template <class Text, class Use>
auto with_json(const std::filesystem::path& file, Text&& text, Use use) {
  try {
    return use(nlohmann::json::parse(std::forward<Text>(text)));
  } catch (const nlohmann::json::exception& error) {
    refuse(file, error.what());
  }
}

/// A file of named tensors: the length of a JSON header in 8 bytes, the header, and the elements.
class Safetensors {
public:
  explicit Safetensors(std::filesystem::path file);

  /// Refuses the file unless it has this tensor, in f32 and of this shape.
  std::vector<float> read(const std::string& name, const Dims& shape);

private:
  struct Entry {
    std::string type;
    std::vector<std::int64_t> shape;
    std::uint64_t first, bytes;
  };

  std::filesystem::path file_;
  std::ifstream stream_;
  std::map<std::string, Entry> entries_;
};

}  // namespace cubist::gpt2
