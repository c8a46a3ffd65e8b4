// What source that runs on the host may ask of the test that runs it. Both include this, so it needs no other header.
#pragma once

namespace host {

/// The lanes of a wave that have come to one place together, and a value from each.
struct Meeting {
  unsigned long lanes;
  unsigned long values[64];
};

struct Unit {
  unsigned position[3];
  unsigned cube[3];
  unsigned cubes[3];
  unsigned index;  ///< In the cube.

  /// Where it is: the line and the trip of each loop around it, and then its own line. Of the lanes of a wave, those go
  /// on first whose place is least, which is how structured control flow brings them together.
  unsigned place[2 * 256 + 1];
  unsigned depth;

  const Meeting& (*meet)(Unit&, unsigned long value);
  void (*wait_for_cube)(Unit&);
};

}  // namespace host
