#include "model.hpp"

#include <format>

#include <cubist/ops.hpp>

#include "files.hpp"

namespace cubist::gpt2 {
namespace {

using ops::Expression;

/// GPT-2 was trained with this approximation.
Vec<float> tanh_gelu(const Vec<float>& x) { return x / 2 * (1 + tanh(0.7978845608F * (x + 0.044715F * x * x * x))); }

}  // namespace

Config Config::read(const std::filesystem::path& file) {
  return with_json(file, open(file), [&](const nlohmann::json& json) {
    const nlohmann::json fixed{{"model_type", "gpt2"},
                               {"activation_function", "gelu_new"},
                               {"scale_attn_weights", true},
                               {"scale_attn_by_inverse_layer_idx", false},
                               {"tie_word_embeddings", true}};
    for (const auto& [key, value] : fixed.items()) {
      if (json.value(key, value) != value)
        refuse(file, std::format("{} is {}, not {}", key, json[key].dump(), value.dump()));
    }
    const auto count = [&](const char* key) {
      const double value = json.at(key);
      if (value < 1 || value > 1 << 24) refuse(file, std::format("{} is {}, not from 1 to 2^24", key, value));
      return static_cast<int>(value);
    };
    const Config config{count("vocab_size"), count("n_positions"),          count("n_embd"),        count("n_head"),
                        count("n_layer"),    json.at("layer_norm_epsilon"), json.at("eos_token_id")};
    if (config.width % config.heads != 0)
      refuse(file, std::format("n_head, {}, does not divide n_embd, {}", config.heads, config.width));
    return config;
  });
}

Model::Model(const Queue& queue, const std::filesystem::path& folder)
    : queue_(queue), config_(Config::read(folder / "config.json")) {
  Safetensors file(folder / "model.safetensors");
  const int width = config_.width;
  const auto load = [&](const std::string& name, const Dims& shape) {
    return ops::upload(queue, file.read(name, shape), shape);
  };
  const auto affine = [&](const std::string& name, const Dims& shape) {
    return Affine{load(name + ".weight", shape), load(name + ".bias", {shape[shape.size() - 1]})};
  };

  const std::vector<float> table = file.read("wte.weight", {config_.vocabulary, width});
  const std::size_t most_rows = queue.device().properties().max_buffer_bytes / sizeof(float) / width;
  for (std::size_t first = 0; std::cmp_less(first, config_.vocabulary); first += most_rows) {
    const std::size_t rows = std::min(most_rows, config_.vocabulary - first);
    embeddings_.emplace_back(first,
                             ops::upload(queue, std::span(table).subspan(first * width, rows * width), {rows, width}));
  }
  position_embeddings_ = load("wpe.weight", {config_.context, width});
  for (int i = 0; i < config_.layers; ++i) {
    const std::string name = std::format("h.{}.", i);
    layers_.push_back({.attention_norm = affine(name + "ln_1", {width}),
                       .attention_in = affine(name + "attn.c_attn", {width, 3 * width}),
                       .attention_out = affine(name + "attn.c_proj", {width, width}),
                       .mlp_norm = affine(name + "ln_2", {width}),
                       .mlp_in = affine(name + "mlp.c_fc", {width, 4 * width}),
                       .mlp_out = affine(name + "mlp.c_proj", {4 * width, width}),
                       .cache = ops::empty<float>(queue, {2 * config_.heads, config_.context, width / config_.heads})});
  }
  last_norm_ = affine("ln_f", {width});

  token_ = ops::empty<int>(queue, {1});
  place_ = ops::empty<int>(queue, {2});
  logits_ = ops::empty<float>(queue, {1, config_.vocabulary});
  step_ = queue.capture([&] {
    ops::evaluate(queue, place_ + 1, place_);
    advance(token_, place_.sliced(0, 0, 1), place_.sliced(0, 1, 1));
  });
}

int Model::start(std::span<const int> prompt) {
  if (prompt.empty() || std::ssize(prompt) > config_.context) {
    throw Error(std::format("a prompt has 1 to {} tokens, not {}", config_.context, prompt.size()));
  }
  length_ = static_cast<int>(prompt.size());
  queue_.write(place_.buffer(), std::array{length_ - 1, length_});
  advance(ops::upload(queue_, prompt, {length_}), ops::arange<int>(queue_, length_), place_.sliced(0, 1, 1));
  return chosen();
}

int Model::step() {
  if (length_ == 0) throw Error("a step needs a prompt first");
  if (is_full()) throw Error(std::format("the context of {} tokens is full", config_.context));
  ++length_;
  queue_.replay(step_);
  return chosen();
}

/// Adds tokens to the caches, which then hold `length`, and chooses the next.
void Model::advance(const Tensor<int>& tokens, const Tensor<int>& positions, const Tensor<int>& length) const {
  const std::int64_t count = tokens.shape()[0];
  ops::Lazy<float> embedded = ops::take(position_embeddings_, 0, positions);
  // An index outside a table reads 0.
  for (const auto& [first, rows] : embeddings_)
    embedded = embedded + ops::gather(rows, 0, tokens.reshaped({count, 1}) - first);
  Tensor<float> x = ops::evaluate(queue_, embedded);

  // Biases, the activation and the residual sums are computed by the products' own kernels.
  const auto add_to_x = [&](const Tensor<float>& input, const Affine& linear) {
    x = ops::matmul(queue_, input, linear.weight, {[&](const Expression& sums) { return sums + linear.bias + x; }});
  };
  for (const Layer& layer : layers_) {
    add_to_x(attend(layer, normalized(x, layer.attention_norm), positions, length), layer.attention_out);
    const auto activate = [&](const Expression& sums) { return ops::map(tanh_gelu, sums + layer.mlp_in.bias); };
    add_to_x(ops::matmul(queue_, normalized(x, layer.mlp_norm), layer.mlp_in.weight, {activate}), layer.mlp_out);
  }

  const Tensor<float> last = normalized(x.sliced(0, count - 1, 1), last_norm_);
  for (const auto& [first, rows] : embeddings_) {
    ops::matmul(queue_, last, rows.permuted({1, 0}), {}, logits_.sliced(1, first, rows.shape()[0]));
  }
  ops::argmax(queue_, logits_, 1, token_);
}

Tensor<float> Model::attend(const Layer& layer, const Tensor<float>& x, const Tensor<int>& positions,
                            const Tensor<int>& length) const {
  const std::int64_t count = x.shape()[0], heads = config_.heads;
  const auto by_head = [&](const Tensor<float>& rows) {
    const std::int64_t size = config_.width / heads;
    return rows.reshaped({count, rows.shape()[1] / size, size}).permuted({1, 0, 2});
  };
  const auto add_bias = [&](const Expression& sums) { return sums + layer.attention_in.bias; };
  const Tensor<float> projected = by_head(ops::matmul(queue_, x, layer.attention_in.weight, {add_bias}));
  ops::put(queue_, projected.sliced(0, heads, 2 * heads), 1, positions, layer.cache);
  Tensor<float> mixed = ops::empty<float>(queue_, x.shape());
  ops::attention(queue_, projected.sliced(0, 0, heads), layer.cache.sliced(0, 0, heads),
                 layer.cache.sliced(0, heads, heads), {.causal = true, .key_counts = length}, by_head(mixed));
  return mixed;
}

Tensor<float> Model::normalized(const Tensor<float>& x, const Affine& norm) const {
  return ops::layer_norm(queue_, x, {.weight = norm.weight, .bias = norm.bias, .epsilon = config_.epsilon});
}

}  // namespace cubist::gpt2
