// Facts from what people paste. Nothing here touches a machine.
#pragma once

#include "doctor/facts.hpp"
#include "doctor/sieve.hpp"

namespace keel::doctor {

// Adds to the first of `machines`, which must exist, and appends the others that a thread tells of.
void add_text(std::vector<Facts>& machines, const Paste& paste);

}  // namespace keel::doctor
