// The dialect that a program should choose, if it asks. Both are there.
#pragma once

#define ROCWMMA_VERSION_MAJOR 2
#define ROCWMMA_VERSION_MINOR 2
#define ROCWMMA_VERSION_PATCH 0
