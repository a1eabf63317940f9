// Facts from a machine's state. No GPU is woken, and nothing is written.
#pragma once

#include "doctor/facts.hpp"
#include "fit/check.hpp"
#include "machine/machine.hpp"

namespace keel::doctor {

// The GPUs alone, which is what a snapshot must record.
void add_gpus(Facts& facts, const machine::Machine& machine);

// Those, and the survey of the system around them.
void add_machine(Facts& facts, const machine::Machine& machine);

// Why `check` says that a program will not run.
void add_check(Facts& facts, const fit::Check& check);

// Starts the runtimes, and has them copy memory on each GPU and between them. Tells what was tried. Only for
// the live machine.
std::vector<std::string> add_probe(Facts& facts, std::chrono::milliseconds limit);

}  // namespace keel::doctor
