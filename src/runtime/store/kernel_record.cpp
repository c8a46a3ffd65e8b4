#include "runtime/store/kernel_record.hpp"

namespace cubist::store {
namespace {

Writer encode_identity(const KernelIdentity& identity) {
  Writer out;
  out.text(identity.compiler).text(identity.target).text(identity.driver);
  out.hash(identity.fingerprint).hash(identity.labels);
  return out;
}

}  // namespace

Hash KernelIdentity::key() const { return ir::fingerprint(encode_identity(*this).bytes); }

std::string KernelRecord::encode() const {
  return std::move(encode_identity(identity).text(name).text(ir).text(code).bytes);
}

KernelRecord KernelRecord::decode(std::string_view bytes) {
  Reader in(bytes);
  // Braces evaluate in order.
  return {{std::string(in.text()), std::string(in.text()), std::string(in.text()), in.hash(), in.hash()},
          in.text(),
          in.text(),
          in.text()};
}

std::string encode_code(const targets::Code& code) {
  // This stops compiling when Code gets a field that is not stored.
  const auto& [text, extension, entry, units, scratch_bytes] = code;
  Writer out;
  out.text(text).text(extension).text(entry).number(units.x).number(units.y).number(units.z).number(scratch_bytes);
  return std::move(out.bytes);
}

targets::Code decode_code(std::string_view bytes) {
  Reader in(bytes);
  targets::Code code{std::string(in.text()), std::string(in.text()), std::string(in.text())};
  for (std::int64_t* extent : {&code.units.x, &code.units.y, &code.units.z}) {
    *extent = static_cast<std::int64_t>(in.number());
  }
  code.scratch_bytes = in.number();
  return code;
}

}  // namespace cubist::store
