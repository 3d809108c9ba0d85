// Inside slotmd everything is in nm, ps, daltons, elementary charges, kJ/mol, radians and kelvin.
// Multiply by one of these to bring a value in, and divide to send it out.
#pragma once

#include "kernels/physics/number.h"

namespace md {

inline constexpr double kAngstrom = 0.1;
inline constexpr double kKcal = 4.184;
inline constexpr double kDegree = kPi / 180;
inline constexpr double kBar = 0.0602214076;  // kJ / (mol nm^3)

}  // namespace md
