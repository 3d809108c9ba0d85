#pragma once

namespace md {

enum Term : int {
    kBond,
    kAngle,
    kUreyBradley,
    kProperTorsion,
    kImproperTorsion,
    kHarmonicImproper,
    kCmap,
    kLj14,
    kCoulomb14,
    kLj,
    kDispersionCorrection,
    kCoulomb,  // pairs, mesh, excluded pairs, self energy and neutralising background
    kRestraint,
    kTermCount
};

}  // namespace md
