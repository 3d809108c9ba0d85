#pragma once

#include "kernels/simulation/run.h"

namespace md {

// Times a run in a temporary folder, after a short warm-up, and returns its speed in ns/day.
double benchmark(Input input, RunOptions options, double seconds);

}  // namespace md
