#include <cubist/any_buffer.hpp>

#include <cubist/ir/type.hpp>

#include "support/fail.hpp"

namespace cubist {

std::size_t element_bytes(DType type) { return ir::Type(type).size(); }

void detail::check_type(DType actual, DType wanted) {
  if (actual != wanted) fail("the elements are {}, not {}", name(actual), name(wanted));
}

AnyBuffer::Buffer(const Buffer<std::byte>& bytes, DType type)
    : memory_(bytes.memory()), type_(type), element_bytes_(static_cast<std::uint8_t>(element_bytes(type))) {
  if (memory_.bytes % element_bytes_ != 0) fail("{} bytes are not whole elements of {}", memory_.bytes, name(type));
  const std::uint64_t alignment = ir::Type(type).alignment();
  if (memory_.address % alignment != 0) fail("the bytes are not aligned to {}, as {} needs", alignment, name(type));
}

AnyBuffer AnyBuffer::slice(std::size_t offset, std::size_t count) const {
  AnyBuffer part = *this;
  part.memory_ = memory_.slice(offset, count, element_bytes_);
  return part;
}

}  // namespace cubist
