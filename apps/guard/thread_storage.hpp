// Under LD_AUDIT, glibc sizes each thread's static storage before it has seen the program's libraries (its
// bug 31991). jemalloc, rustc or a sanitizer then do not fit, and the program does not start. A tunable makes
// room, but set for all it would come out of every thread's stack. So a process that needs room starts over
// with just enough, before any of its code has run.
#pragma once

#include "guard/image.hpp"

namespace keel::guard {

// For each library of the main namespace. It may not return.
void make_room_for(const Image& library);
void end_start_up();

}  // namespace keel::guard
