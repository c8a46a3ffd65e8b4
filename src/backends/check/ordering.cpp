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

Ordering::NodeId Ordering::snapshot(unsigned unit) {
  return add(units_[unit].known, unit / plane_size, lane_bit(unit % plane_size));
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
  NodeId known = 0;
  for (Mask rest = lanes; rest;) known = join(known, units[take_lane(rest)].known);
  known = add(known, plane, lanes);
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

bool Ordering::precedes(const Moment& past, unsigned unit) {
  if (plainly_precedes(past, unit)) return true;
  ++searches_;
  to_search_.assign(1, units_[unit].known);
  while (!to_search_.empty()) {
    const NodeId id = to_search_.back();
    to_search_.pop_back();
    Node& node = nodes_[id];
    // A node made before the moment says nothing of it, and nor do its parents.
    if (id < past.time || node.last_search == searches_) continue;
    node.last_search = searches_;
    const bool has_plane = node.plane == every_plane || node.plane == past.unit / plane_size;
    if (node.cube == past.cube && has_plane && (node.lanes & lane_bit(past.unit % plane_size))) return true;
    to_search_.insert(to_search_.end(), node.parents.begin(), node.parents.end());
  }
  return false;
}

}  // namespace cubist::backends::check
