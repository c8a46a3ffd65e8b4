#include <algorithm>

#include <cubist/profiler.hpp>

#include "support/text.hpp"

namespace cubist {

std::string Profile::table() const {
  std::vector<Kernel> rows = kernels;
  std::ranges::sort(rows, [](const Kernel& a, const Kernel& b) { return a.seconds > b.seconds; });
  double total = 0;
  for (const Kernel& row : rows) total += row.seconds;

  // The name comes last, as a template's may be very long.
  constexpr std::string_view line = "{:>10} {:>6} {:>9} {:>10} {:>10} {:>10}  {:<7} {}\n";
  std::string text = fmt::format(line, "total", "share", "launches", "mean", "least", "most", "device", "kernel");
  for (const Kernel& row : rows) {
    text +=
        fmt::format(line, duration_text(row.seconds), fmt::format("{:.1f}%", total > 0 ? 100 * row.seconds / total : 0),
                    row.launches, duration_text(row.seconds / static_cast<double>(row.launches)),
                    duration_text(row.least_seconds), duration_text(row.most_seconds), row.device, one_line(row.name));
  }
  return text;
}

}  // namespace cubist
