// The GPT-2 example, on a tiny model with seeded weights. examples/gpt2/compare.py checks the published one.
#include <cmath>
#include <format>
#include <numbers>
#include <random>

#include "gpt2/files.hpp"
#include "gpt2/model.hpp"
#include "gpt2/tokenizer.hpp"
#include "store/sandbox/sandbox.hpp"
#include "support/devices.hpp"

namespace {

using namespace cubist;
using nlohmann::json;
using Vector = std::vector<double>;

constexpr int vocabulary = 261, context = 12, width = 16, heads = 2, layers = 2;

/// A model's folder, whose parts a test may spoil before it saves them.
class Tiny {
public:
  Tiny() {
    add("wte.weight", {vocabulary, width});
    add("wpe.weight", {context, width});
    const auto affine = [&](const std::string& name, const std::vector<int>& shape) {
      add(name + ".weight", shape);
      add(name + ".bias", {shape.back()});
    };
    for (int i = 0; i < layers; ++i) {
      const std::string name = std::format("h.{}.", i);
      for (const char* norm : {"ln_1", "ln_2"}) affine(name + norm, {width});
      affine(name + "attn.c_attn", {width, 3 * width});
      affine(name + "attn.c_proj", {width, width});
      affine(name + "mlp.c_fc", {width, 4 * width});
      affine(name + "mlp.c_proj", {4 * width, width});
    }
    affine("ln_f", {width});
    for (unsigned code = 0x21; code < 0x144; ++code) {
      if ((code >= 0x7f && code <= 0xa0) || code == 0xad) continue;
      tokens.emplace(json::parse(std::format("\"\\u{:04x}\"", code)).get<std::string>(), tokens.size());
    }
    for (const char* token : {"bc", "ab", "Ġa", "'s", "<|endoftext|>"}) tokens.emplace(token, tokens.size());
  }

  std::filesystem::path saved() const {
    const std::string text = header.dump();
    const std::uint64_t length = text.size();
    std::ofstream file(folder_ / "model.safetensors", std::ios::binary);
    file.write(reinterpret_cast<const char*>(&length), sizeof length) << text;
    file.write(reinterpret_cast<const char*>(data_.data()), 4 * std::ssize(data_));
    std::ofstream(folder_ / "config.json") << config;
    std::ofstream(folder_ / "vocab.json") << tokens;
    std::ofstream(folder_ / "merges.txt") << merges;
    return folder_ / "";
  }

  /// After the last token, with no cache.
  Vector logits(const std::vector<int>& text) const {
    std::vector<Vector> xs;
    for (int at = 0; at < std::ssize(text); ++at) {
      Vector& x = xs.emplace_back();
      for (int i = 0; i < width; ++i)
        x.push_back(double(of("wte.weight")[text[at] * width + i]) + of("wpe.weight")[at * width + i]);
    }
    for (int layer = 0; layer < layers; ++layer) {
      const std::string name = std::format("h.{}.", layer);
      std::vector<Vector> projected;
      for (Vector& x : xs) {
        projected.push_back(linear(norm(x, name + "ln_1"), name + "attn.c_attn", 3 * width));
        std::ranges::transform(x, linear(attend(projected), name + "attn.c_proj", width), x.begin(), std::plus<>());
        Vector hidden = linear(norm(x, name + "ln_2"), name + "mlp.c_fc", 4 * width);
        for (double& h : hidden) h *= (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h))) / 2;
        std::ranges::transform(x, linear(hidden, name + "mlp.c_proj", width), x.begin(), std::plus<>());
      }
    }
    const Vector last = norm(xs.back(), "ln_f");
    Vector result(vocabulary);
    const float* table = of("wte.weight");
    for (int i = 0; i < vocabulary * width; ++i) result[i / width] += last[i % width] * table[i];
    return result;
  }

  json header, tokens;
  json config{{"vocab_size", vocabulary}, {"n_positions", context},     {"n_embd", width},    {"n_head", heads},
              {"n_layer", layers},        {"layer_norm_epsilon", 1e-3}, {"eos_token_id", 260}};
  std::string merges = "#version: 0.2\nb c\na b\nĠ a\n' s\n";

private:
  void add(const std::string& name, const std::vector<int>& shape) {
    const std::size_t first = data_.size();
    std::generate_n(std::back_inserter(data_), std::ranges::fold_left(shape, 1, std::multiplies<>()),
                    [&] { return float(engine_() % 2001) / 1000 - 1; });
    header[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {4 * first, 4 * data_.size()}}};
  }
  const float* of(const std::string& name) const {
    return &data_[header[name]["data_offsets"][0].get<std::size_t>() / 4];
  }

  Vector linear(const Vector& x, const std::string& name, int outputs) const {
    const float *weight = of(name + ".weight"), *bias = of(name + ".bias");
    Vector y(bias, bias + outputs);
    for (std::size_t i = 0; i < x.size() * outputs; ++i) y[i % outputs] += x[i / outputs] * weight[i];
    return y;
  }

  Vector norm(Vector x, const std::string& name) const {
    const double mean = std::reduce(x.begin(), x.end()) / width;
    for (double& each : x) each -= mean;
    const double deviation = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / width + 1e-3);
    for (int i = 0; i < width; ++i) x[i] = x[i] / deviation * of(name + ".weight")[i] + of(name + ".bias")[i];
    return x;
  }

  static Vector attend(const std::vector<Vector>& projected) {
    constexpr int size = width / heads;
    Vector mixed(width);
    for (int i = 0; i < width; ++i) {
      double total = 0;
      const int first = i / size * size;
      const double* query = &projected.back()[first];
      for (const Vector& row : projected) {
        const double weight =
            std::exp(std::inner_product(query, query + size, &row[width + first], 0.0) / std::sqrt(size));
        total += weight;
        mixed[i] += weight * row[2 * width + i];
      }
      mixed[i] /= total;
    }
    return mixed;
  }

  test::Sandbox folder_;
  std::mt19937 engine_{1};
  std::vector<float> data_;
};

DEVICE_SUITE(Gpt2);

TEST_P(Gpt2, DecodesAsTheReferenceDoes) {
  const Tiny tiny;
  gpt2::Model model(queue(), tiny.saved());
  EXPECT_ERROR("needs a prompt first", model.step());
  // The second text finds the first one's keys in the cache.
  for (std::vector<int> text : {std::vector{5, 260, 0, 77, 5, 130, 9}, {200}}) {
    for (int token = model.start(text);; token = model.step()) {
      const Vector expected = tiny.logits(text);
      const std::vector<float> logits = model.logits();
      for (int i = 0; i < vocabulary; ++i) ASSERT_NEAR(logits[i], expected[i], 1e-4) << "after " << text.size();
      ASSERT_EQ(token, std::ranges::max_element(expected) - expected.begin());
      if (model.is_full()) break;
      text.push_back(token);
    }
    EXPECT_EQ(text.size(), context);
  }
  EXPECT_ERROR("the context of 12 tokens is full", model.step());
  EXPECT_ERROR("a prompt has 1 to 12 tokens, not 13", model.start(std::vector(13, 0)));
}

TEST(Gpt2Tokenizer, MergesByRankWithinWords) {
  const gpt2::Tokenizer tokenizer(Tiny().saved(), vocabulary);
  const auto pieces = [&](std::string_view text) {
    std::string joined;
    for (const int token : tokenizer.encode(text)) joined += tokenizer.decode(token) + "|";
    return joined;
  };
  EXPECT_EQ(pieces("abc ab's  a"), "a|bc| |ab|'s| | a|");
  EXPECT_EQ(pieces("é\n"), "\xc3|\xa9|\n|");
  EXPECT_ERROR("not UTF-8, at byte 2", tokenizer.encode("ab\xff"));
}

TEST(Gpt2Files, AreRefusedByName) {
  const auto load = [](const std::filesystem::path& folder) {
    const gpt2::Model model(Queue(Device::open("check")), folder);
    return gpt2::Tokenizer(folder, model.config().vocabulary);
  };
  const auto spoilt = [&](auto spoil) {
    Tiny tiny;
    spoil(tiny);
    load(tiny.saved());
  };
  const auto cut = [&](const char* name, std::uintmax_t size) {
    const Tiny tiny;
    const std::filesystem::path folder = tiny.saved();
    resize_file(folder / name, size);
    load(folder);
  };
  EXPECT_ERROR("absent/config.json: cannot open", load(Tiny().saved() / "absent"));
  EXPECT_ERROR("model.safetensors: it is truncated, or is not safetensors: its 5 bytes", cut("model.safetensors", 5));
  EXPECT_ERROR("its 100 bytes do not hold its header", cut("model.safetensors", 100));
  EXPECT_ERROR("model.safetensors: it is truncated: h.", cut("model.safetensors", 20'000));
  EXPECT_ERROR("config.json: [json.exception.parse_error", cut("config.json", 20));
  EXPECT_ERROR("vocab.json: [json.exception.parse_error", cut("vocab.json", 20));
  EXPECT_ERROR("merges.txt: it is truncated: it has 1 of 4 merges", cut("merges.txt", 18));

  EXPECT_ERROR("model.safetensors: wte.weight is F32 [261, 16], but the configuration needs F32 [261, 32]",
               spoilt([](Tiny& t) { t.config["n_embd"] = 32; }));
  EXPECT_ERROR("it has no tensor h.2.ln_1.weight", spoilt([](Tiny& t) { t.config["n_layer"] = 3; }));
  EXPECT_ERROR("ln_f.bias is F16 [16]", spoilt([](Tiny& t) { t.header["ln_f.bias"]["dtype"] = "F16"; }));
  EXPECT_ERROR("ln_f.bias has 8 bytes, but its shape needs 64",
               spoilt([](Tiny& t) { t.header["ln_f.bias"]["data_offsets"] = {0, 8}; }));
  EXPECT_ERROR("key 'shape' not found", spoilt([](Tiny& t) { t.header["ln_f.bias"].erase("shape"); }));
  EXPECT_ERROR("config.json: n_head is 0, not from 1", spoilt([](Tiny& t) { t.config["n_head"] = 0; }));
  EXPECT_ERROR("n_head, 3, does not divide n_embd, 16", spoilt([](Tiny& t) { t.config["n_head"] = 3; }));
  EXPECT_ERROR(R"(model_type is "bert", not "gpt2")", spoilt([](Tiny& t) { t.config["model_type"] = "bert"; }));
  EXPECT_ERROR("vocab.json: it has 260 tokens, but the model has 261", spoilt([](Tiny& t) { t.tokens.erase("ab"); }));
  EXPECT_ERROR("the number 0 is repeated", spoilt([](Tiny& t) { t.tokens["ab"] = 0; }));
  EXPECT_ERROR("merges.txt: the vocabulary has no token \"xy\"", spoilt([](Tiny& t) { t.merges += "x y\n"; }));
}

}  // namespace
