#include "files.hpp"

#include <format>

#include <cubist/error.hpp>

namespace cubist::gpt2 {

void refuse(const std::filesystem::path& file, std::string_view reason) {
  throw Error(std::format("{}: {}", file.string(), reason));
}

std::ifstream open(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || !is_regular_file(file)) refuse(file, "cannot open the file");
  return stream;
}

Safetensors::Safetensors(std::filesystem::path file) : file_(std::move(file)), stream_(open(file_)) {
  const std::uint64_t size = file_size(file_);
  std::uint64_t length = 0;
  if (!stream_.read(reinterpret_cast<char*>(&length), sizeof length) || length > size - sizeof length) {
    refuse(file_, std::format("it is truncated, or is not safetensors: its {} bytes do not hold its header", size));
  }
  std::string header(length, ' ');
  stream_.read(header.data(), std::ssize(header));
  const std::uint64_t start = sizeof length + length;
  with_json(file_, header, [&](const nlohmann::json& json) {
    for (const auto& [name, entry] : json.items()) {
      if (name == "__metadata__") continue;
      const auto [first, end] = entry.at("data_offsets").get<std::array<std::uint64_t, 2>>();
      if (first > end || end > size - start) {
        refuse(file_, std::format("it is truncated: {} is at bytes {} to {} of its data, which has {}", name, first,
                                  end, size - start));
      }
      // Transformers saves a model with this prefix, but the published files have none.
      constexpr std::string_view prefix = "transformer.";
      entries_[name.substr(name.starts_with(prefix) ? prefix.size() : 0)] = {entry.at("dtype"), entry.at("shape"),
                                                                             start + first, end - first};
    }
  });
}

std::vector<float> Safetensors::read(const std::string& name, const Dims& shape) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) refuse(file_, std::format("it has no tensor {}", name));
  const Entry& entry = found->second;
  if (entry.type != "F32" || !std::ranges::equal(entry.shape, shape)) {
    refuse(file_,
           std::format("{} is {} {}, but the configuration needs F32 {}", name, entry.type, entry.shape, shape.text()));
  }
  const std::uint64_t bytes = std::ranges::fold_left(shape, sizeof(float), std::multiplies<>());
  if (entry.bytes != bytes)
    refuse(file_, std::format("{} has {} bytes, but its shape needs {}", name, entry.bytes, bytes));
  std::vector<float> values(bytes / sizeof(float));
  stream_.seekg(static_cast<std::streamoff>(entry.first));
  if (!stream_.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes))) {
    refuse(file_, std::format("cannot read {}", name));
  }
  return values;
}

}  // namespace cubist::gpt2
