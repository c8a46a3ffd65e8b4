// A value's hash covers the op that makes it and the hashes of its operands, and the module's covers the sequence of
// effects. So nothing needs reordering to be canonical.
#include "ir/fingerprint.hpp"

#include <xxhash.h>

#include "ir/walk.hpp"

namespace cubist::ir {
namespace {

class Digest {
public:
  void add(std::uint64_t number) { bytes_.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void add(std::string_view text) {
    add(text.size());
    bytes_ += text;
  }
  void add(Fingerprint part) {
    add(part.low);
    add(part.high);
  }

  /// Also starts afresh.
  Fingerprint take() {
    const Fingerprint hash = fingerprint(bytes_);
    bytes_.clear();
    return hash;
  }

private:
  std::string bytes_;
};

class Hasher {
public:
  Fingerprint module(const Module& module) {
    for (const Function* each : callees_first(module)) {
      // Twins are not one function called twice: each has its own shared arrays.
      const Fingerprint hash = function(*each);
      functions_[each] = {hash.low, hash.high + twins_[hash.low]++};
    }
    const LaunchFacts& facts = module.facts;
    digest_.add(functions_[&module.kernel()]);
    for (unsigned axis = 0; axis < 3; ++axis) digest_.add(facts.units[axis]);
    for (const unsigned fact :
         {facts.plane_size, unsigned{facts.wide_index}, unsigned{facts.overlap}, unsigned{facts.aligned}}) {
      digest_.add(fact);
    }
    return digest_.take();
  }

private:
  Fingerprint function(const Function& function) {
    values_.assign(function.value_count(), {});
    loops_.assign(function.op_count(), {});
    history_ = {};
    block(function.body());
    return history_;
  }

  void block(const Block& block) {
    for (const Value* argument : block.arguments) {
      digest_.add(history_);
      add_type(argument->type);
      digest_.add(argument->bits);
      values_[argument->id] = history_ = digest_.take();
    }
    for (const Op& each : block) op(each);
  }

  void op(const Op& op) {
    const bool is_effect = (op.effects() & ~unsigned{Reads}) != 0 || op.has(HasRegions | Terminator);
    const Fingerprint hash = describe(op, is_effect || op.effects() != Pure);
    if (is_effect) loops_[op.id] = history_ = hash;
    for (const Block* region : op.regions) block(*region);
    for (std::size_t i = 0; i < op.results.size(); ++i) values_[op.results[i]->id] = {hash.low + i, hash.high};
  }

  Fingerprint describe(const Op& op, bool depends_on_history) {
    for (const Value* operand : op.operands) hash_if_constant(*operand);
    if (depends_on_history) digest_.add(history_);
    digest_.add(op.info().name);
    digest_.add(op.flags);
    digest_.add(op.text);
    digest_.add(op.operands.size());
    for (const Value* operand : op.operands) digest_.add(values_[operand->id]);
    digest_.add(op.attributes.size());
    for (const std::int64_t attribute : op.attributes) digest_.add(attribute);
    for (const Value* result : op.results) add_type(result->type);
    if (op.target) digest_.add(loops_[op.target->id]);
    if (op.callee) digest_.add(functions_[op.callee]);
    return digest_.take();
  }

  void hash_if_constant(const Value& value) {
    if (!value.is_constant() || values_[value.id] != Fingerprint{}) return;
    add_type(value.type);
    digest_.add(value.bits);
    values_[value.id] = digest_.take();
  }

  void add_type(Type type) {
    std::string& text = types_[type.hash()];
    if (text.empty()) text = type.text();
    digest_.add(text);
  }

  Digest digest_;
  /// Of all effects so far.
  Fingerprint history_;
  std::vector<Fingerprint> values_;
  std::vector<Fingerprint> loops_;
  std::unordered_map<std::size_t, std::string> types_;
  std::unordered_map<const Function*, Fingerprint> functions_;
  std::unordered_map<std::uint64_t, std::uint64_t> twins_;
};

}  // namespace

Fingerprint fingerprint(const Module& module) { return Hasher().module(module); }

Fingerprint fingerprint_labels(const Module& module) {
  Digest digest;
  std::string_view file;
  for (const Function* function : module.functions) {
    digest.add(function->name);
    walk(*function, [&](const Op& op) {
      const bool is_new_file = file != op.location.file;
      digest.add(std::uint64_t{op.location.line} << 32 | static_cast<unsigned>(op.code) << 1 | unsigned{is_new_file});
      if (is_new_file) digest.add(file = op.location.file);
    });
  }
  return digest.take();
}

Fingerprint fingerprint(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

}  // namespace cubist::ir
