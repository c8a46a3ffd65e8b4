// GPT-2 on cubist::ops, with greedy decoding.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include <cubist/ops/expression.hpp>

namespace cubist::gpt2 {

struct Config {
  static Config read(const std::filesystem::path& file);

  int vocabulary, context, width, heads, layers;
  double epsilon;
  int end_of_text;
};

class Model {
public:
  /// Reads config.json and model.safetensors.
  Model(const Queue& queue, const std::filesystem::path& folder);

  const Config& config() const { return config_; }

  /// Begins a text, and returns the likeliest token to follow.
  int start(std::span<const int> prompt);
  /// Appends the token that was last returned, and returns the next. Throws an Error if the context is full.
  int step();
  bool is_full() const { return length_ == config_.context; }
  /// Those that chose the last token.
  std::vector<float> logits() const { return queue_.read(logits_.buffer()); }

private:
  /// A linear layer or a norm.
  struct Affine {
    Tensor<float> weight, bias;
  };
  struct Layer {
    Affine attention_norm, attention_in, attention_out, mlp_norm, mlp_in, mlp_out;
    Tensor<float> cache;  ///< [keys' heads and then values' heads, context, head size]
  };
  /// Rows of the table of tokens, which is larger than some devices let one buffer be.
  struct Embeddings {
    int first;
    Tensor<float> rows;
  };

  void advance(const Tensor<int>& tokens, const Tensor<int>& positions, const Tensor<int>& length) const;
  Tensor<float> attend(const Layer& layer, const Tensor<float>& x, const Tensor<int>& positions,
                       const Tensor<int>& length) const;
  Tensor<float> normalized(const Tensor<float>& x, const Affine& norm) const;
  int chosen() const { return queue_.read(token_.buffer())[0]; }

  Queue queue_;
  Config config_;
  std::vector<Embeddings> embeddings_;
  Tensor<float> position_embeddings_;
  std::vector<Layer> layers_;
  Affine last_norm_;

  // All that changes from step to step is on the device, so each step is the same graph.
  Tensor<int> token_;
  Tensor<int> place_;  ///< The token's position, and the length with it.
  Tensor<float> logits_;
  Graph step_;
  int length_ = 0;
};

}  // namespace cubist::gpt2
