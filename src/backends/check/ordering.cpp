#include "backends/check/ordering.hpp"

namespace cubist::backends::check {
namespace {

bool acquires(ir::Order order) { return order == ir::Order::Acquire || order == ir::Order::AcquireRelease; }
bool releases(ir::Order order) { return order == ir::Order::Release || order == ir::Order::AcquireRelease; }
/// How many of the tracked scopes, the cube's first, an op takes part in.
unsigned reach(ir::Scope scope) { return scope == ir::Scope::Cube ? 1 : 2; }

}  // namespace

void Ordering::start_cube(std::uint32_t cube, unsigned units) {
  cube_ = cube;
  barrier_ = 0;
  units_.assign(units, {});
  published_[0].clear();
}

Ordering::NodeId Ordering::add(NodeId parent, std::uint32_t plane, Mask lanes) {
  nodes_.push_back({{parent, 0}, cube_, plane, lanes});
  return now() - 1;
}

Ordering::NodeId Ordering::join(NodeId older, NodeId newer) {
  if (older == 0) return newer;
  const auto& parents = nodes_[older].parents;
  if (newer == 0 || newer == older || newer == parents[0] || newer == parents[1]) return older;
  nodes_.push_back({{older, newer}});
  return now() - 1;
}

Ordering::NodeId Ordering::snapshot(unsigned plane, Mask lanes) {
  const Unit* units = &units_[std::size_t{plane} * plane_size];
  NodeId known = 0;
  for (Mask rest = lanes; rest;) known = join(known, units[take_lane(rest)].known);
  return add(known, plane, lanes);
}

void Ordering::learn(unsigned plane, Mask lanes, Knowledge news) {
  // Neighbouring lanes mostly know the same, and then share a node.
  NodeId before = 0;
  NodeId after = news;
  while (lanes) {
    NodeId& known = units_[std::size_t{plane} * plane_size + take_lane(lanes)].known;
    if (known != before) after = join(before = known, news);
    known = after;
  }
}

void Ordering::async_fence(unsigned unit, Fenced fenced) {
  units_[unit].known = snapshot(unit);
  nodes_.back().fenced = fenced;
}

void Ordering::sync_cube() {
  NodeId known = 0;
  for (const Unit& unit : units_) {
    if (unit.known != known) known = join(known, unit.known);
  }
  barrier_ = add(known, every_plane, ~Mask{0});
  for (Unit& unit : units_) unit.known = barrier_;
}

void Ordering::sync_plane(unsigned plane, Mask lanes) {
  Unit* units = &units_[std::size_t{plane} * plane_size];
  const NodeId known = snapshot(plane, lanes);
  for (Mask rest = lanes; rest;) units[take_lane(rest)].known = known;
}

void Ordering::fence(unsigned unit, ir::Order order, ir::Scope scope) {
  Unit& self = units_[unit];
  for (unsigned s = 0; acquires(order) && s < reach(scope); ++s) self.known = join(self.known, self.glimpsed[s]);
  if (!releases(order)) return;
  const NodeId released = snapshot(unit);
  for (unsigned s = 0; s < reach(scope); ++s) self.fenced[s] = released;
}

void Ordering::read_atomically(unsigned unit, const void* address, ir::Order order, ir::Scope scope) {
  Unit& self = units_[unit];
  for (unsigned s = 0; s < reach(scope); ++s) {
    const auto found = published_[s].find(address);
    if (found == published_[s].end()) continue;
    NodeId& learner = acquires(order) ? self.known : self.glimpsed[s];
    learner = join(learner, found->second);
  }
}

void Ordering::write_atomically(unsigned unit, const void* address, ir::Order order, ir::Scope scope, bool update) {
  const NodeId released = releases(order) ? snapshot(unit) : 0;
  for (unsigned s = 0; s < scope_count; ++s) {
    if (!update) published_[s].erase(address);
    const NodeId news = released ? released : units_[unit].fenced[s];
    if (news == 0 || s >= reach(scope)) continue;
    NodeId& published = published_[s][address];
    published = join(published, news);
  }
}

bool Ordering::precedes(const Moment& past, unsigned unit, Fenced through) {
  if (through == Fenced::None && plainly_precedes(past, unit)) return true;
  const Answer question{past, units_[unit].known, through};
  Answer& answer = answers_[(past.time + past.unit + past.agent) % answers_.size()];
  if (answer == question) return true;
  searches_ += 2;
  to_search_.assign(1, {question.known, false});
  while (!to_search_.empty()) {
    const auto [id, was_fenced] = to_search_.back();
    to_search_.pop_back();
    Node& node = nodes_[id];
    const bool fenced = was_fenced || node.fenced >= through;
    const std::uint64_t mark = searches_ + (fenced ? 1 : 0);
    // A node made before the moment says nothing of it, and nor do its parents.
    if (id < past.time || node.last_search >= mark) continue;
    node.last_search = mark;
    const bool has_plane = past.agent != 0 ? node.plane == first_agent + past.agent
                                           : node.plane == every_plane || node.plane == past.unit / plane_size;
    if (fenced && node.cube == past.cube && has_plane && (node.lanes & lane_bit(past.unit % plane_size))) {
      answer = question;
      return true;
    }
    for (const NodeId parent : node.parents) to_search_.emplace_back(parent, fenced);
  }
  return false;
}

}  // namespace cubist::backends::check
