// The encoding of all that is stored: little-endian 64-bit numbers, and texts that follow their lengths.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <cubist/error.hpp>

#include "ir/fingerprint.hpp"

namespace cubist::store {

static_assert(std::endian::native == std::endian::little);

using Hash = ir::Fingerprint;

class Writer {
public:
  Writer& number(std::uint64_t value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Writer& real(double value) { return number(std::bit_cast<std::uint64_t>(value)); }
  Writer& hash(Hash value) { return number(value.low).number(value.high); }
  Writer& text(std::string_view value) {
    number(value.size()).bytes += value;
    return *this;
  }

  std::string bytes;
};

/// Throws an Error if a field runs past the end. Texts point into the bytes.
class Reader {
public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  double real() { return std::bit_cast<double>(number()); }
  Hash hash() { return {number(), number()}; }
  std::string_view text() { return take(number()); }

private:
  std::string_view take(std::uint64_t size) {
    if (size > rest_.size()) throw Error("a record ends too soon");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

/// Leaves out any payload that is not a record.
template <class Record>
std::vector<Record> decode_each(const std::vector<std::string>& payloads) {
  std::vector<Record> records;
  for (const std::string& payload : payloads) {
    try {
      records.push_back(Record::decode(payload));
    } catch (const Error&) {
      continue;
    }
  }
  return records;
}

}  // namespace cubist::store
