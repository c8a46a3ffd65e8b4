#include <cubist/event.hpp>

#include "runtime/device_state.hpp"
#include "support/fail.hpp"

namespace cubist {

bool Event::ready() const { return !event_ || event_->ready(); }

void Event::wait() const {
  if (event_) event_->wait();
}

double Event::seconds_since(const Event& earlier) const {
  if (!event_ || !earlier.event_) fail("cannot time an event that no queue recorded");
  if (device_ != earlier.device_)
    fail("cannot time from an event of {} to one of {}", earlier.device_->name, device_->name);
  earlier.wait();
  wait();
  return event_->seconds_since(*earlier.event_);
}

}  // namespace cubist
