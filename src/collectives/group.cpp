// What the transports share: checks, overlaps, and the types and means that they lack.
#include <cubist/cubist.hpp>

#include "collectives/engine.hpp"
#include "ops/common.hpp"
#include "runtime/capture.hpp"
#include "runtime/queue_state.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

void convert_shares(const Slice<const Any>& from, const Slice<Any>& to, unsigned divisor) {
  const Index i = absolute_pos();
  if_ (i < to.size()) to[i] = cast(divisor == 1 ? from[i] : from[i] / divisor, to.type());
}

bool overlap(const AnyBuffer& a, const AnyBuffer& b) { return detail::overlap(a.memory(), b.memory()); }

void check_shares(std::string_view call, const AnyBuffer& whole, const AnyBuffer& share, std::size_t shares) {
  if (whole.type() != share.type()) {
    fail("{} takes buffers of one type, not {} and {}", call, name(whole.type()), name(share.type()));
  }
  if (whole.size() != share.size() * shares) {
    fail("{} needs {} elements beside {}, not {}", call, share.size() * shares, share.size(), whole.size());
  }
}

void check_combines(DType type, Combine combine) {
  const bool adds = combine == Combine::Sum || combine == Combine::Mean;
  const bool is_number = ops::is_integer(type) ? combine != Combine::Mean : ops::is_float(type);
  if (is_number || (ops::is_complex(type) && adds)) return;
  constexpr std::array words{"sum", "mean", "product", "min", "max"};
  fail("a group cannot take the {} of {}", words[std::to_underlying(combine)], name(type));
}

AnyBuffer as_real(const AnyBuffer& buffer) {
  if (!ops::is_complex(buffer.type())) return buffer;
  return {buffer.bytes(), buffer.type() == DType::C32 ? DType::F32 : DType::F64};
}

}  // namespace

Group::Group(const Queue& queue, std::shared_ptr<collectives::Engine> engine)
    : queue_(queue), engine_(std::move(engine)) {}

int Group::rank() const { return engine_->rank; }
int Group::size() const { return engine_->size; }

void Group::check(const AnyBuffer& buffer, std::string_view role) const {
  detail::Capture::refuse(queue_.state(), "use a group on");
  queue_.state().device.require_own(buffer.memory(), role);
}

void Group::check_member(int member) const {
  if (member < 0 || member >= size()) fail("a group of {} has no member {}", size(), member);
}

AnyBuffer Group::copy_of(const AnyBuffer& buffer) const {
  AnyBuffer copy = ops::scratch(queue_, buffer.type(), buffer.size());
  queue_.copy(buffer.bytes(), copy.bytes());
  return copy;
}

void Group::reduce(AnyBuffer in, const AnyBuffer& out, Combine combine, bool scatters) const {
  check(in, "the input");
  check(out, "the output");
  check_shares(scatters ? "reduce_scatter" : "all_reduce", in, out, scatters ? size() : 1);
  check_combines(in.type(), combine);
  if (in.empty()) return;

  const auto convert = [&](const AnyBuffer& from, const AnyBuffer& to, unsigned divisor) {
    launch<convert_shares>(queue_, cover(to.size()), from, to, divisor);
  };
  in = as_real(in);
  AnyBuffer combined = as_real(out);
  // The sum behind a mean may overflow a narrow type where the mean does not.
  const DType wide = ops::accumulator_type(in.type());
  const bool is_mean = combine == Combine::Mean;
  const bool widens = wide != in.type() && (is_mean || !engine_->combines(in.type()));
  if (widens) {
    const AnyBuffer narrow = std::exchange(in, ops::scratch(queue_, wide, in.size()));
    convert(narrow, in, 1);
    combined = scatters ? ops::scratch(queue_, wide, out.size()) : in;
  } else if (overlap(in, out) && (scatters || in.memory().address != out.memory().address)) {
    in = copy_of(in);
  }
  engine_->reduce(in, combined, is_mean ? Combine::Sum : combine, scatters);
  if (widens || is_mean) convert(combined, as_real(out), is_mean ? size() : 1);
}

void Group::all_reduce(const AnyBuffer& in, const AnyBuffer& out, Combine combine) const {
  reduce(in, out, combine, /*scatters=*/false);
}

void Group::reduce_scatter(const AnyBuffer& in, const AnyBuffer& out, Combine combine) const {
  reduce(in, out, combine, /*scatters=*/true);
}

void Group::all_gather(const AnyBuffer& in, const AnyBuffer& out) const {
  check(in, "the input");
  check(out, "the output");
  check_shares("all_gather", out, in, size());
  if (!in.empty()) engine_->all_gather(overlap(in, out) ? copy_of(in) : in, out);
}

void Group::broadcast(const AnyBuffer& buffer, int root) const {
  check(buffer, "the buffer");
  check_member(root);
  if (!buffer.empty()) engine_->broadcast(buffer, root);
}

void Group::exchange(std::vector<Transfer> sends, const std::vector<Transfer>& receives) const {
  const auto own = [&](std::span<const Transfer> transfers) {
    for (const auto& [buffer, peer] : transfers) {
      check(buffer, "a buffer");
      check_member(peer);
    }
    return std::ranges::count(transfers, rank(), &Transfer::peer);
  };
  if (own(sends) != own(receives)) fail("a member that sends to itself must receive from itself in the same exchange");
  for (auto receive = receives.begin(); receive != receives.end(); ++receive) {
    const auto meets = [&](const Transfer& other) { return overlap(other.buffer, receive->buffer); };
    if (std::any_of(receives.begin(), receive, meets)) fail("two of the buffers that an exchange receives overlap");
    for (Transfer& send : sends) {
      if (meets(send)) send.buffer = copy_of(send.buffer);
    }
  }
  engine_->exchange(sends, receives);
}

void Group::wait() const {
  engine_->watch();
  queue_.wait();
}

}  // namespace cubist
