// rocwmma.hpp has it all.
#pragma once

#include "rocwmma.hpp"
