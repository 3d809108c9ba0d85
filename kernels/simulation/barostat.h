#pragma once

#include "kernels/physics/barostat.h"
#include "kernels/setup/input.h"

namespace md {

Barostat make_barostat(const BarostatSettings& settings, const Topology& topology, const Physics& physics);

}  // namespace md
