// Tables derived from a topology, in the forms that the formulas take.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kernels/engine/method.h"
#include "kernels/physics/bonded.h"
#include "kernels/physics/pair.h"
#include "kernels/system/topology.h"

namespace md {

// All the torsion terms on four atoms, for periodic_torsion.
struct TorsionSeries {
    std::array<int, 4> atoms;
    int harmonics;
    std::array<double, 2 * kMaxPeriodicity + 1> coefficients;
};

// Terms of zero height are dropped.
std::vector<TorsionSeries> merge_torsions(const std::vector<Torsion>& torsions);

// For correction_map: 16 coefficients per grid square, with slopes from periodic cubic splines.
std::vector<double> bicubic_patches(const CorrectionMap& map);

template <class T>
LjSwitch<T> lj_switch(const Physics& physics) {
    if (!physics.switch_start) return {};
    const double width = physics.cutoff - *physics.switch_start;
    return {T(1 / width), T(*physics.switch_start / width)};
}

// kJ nm^3/mol: divide by the volume. Zero if the correction is off.
double dispersion_coefficient(const Topology& topology, const Physics& physics);

double force_constant_at(const Schedule& schedule, std::int64_t step);

// The point that a change of volume leaves in place: the middle of the restraints' fixed centres, or else the origin.
// Any point gives the same ensemble, but one far from them would drag the held atoms, and few moves would be accepted.
Vec3 scaling_pivot(const Topology& topology);

// How one LJ type combines with the others.
struct LjType {
    bool interacts;  // false if its whole row of the table is zero
    // True if combine_lj gives the table's values for every pair of regular types. NBFIX makes types irregular.
    bool regular;
    double half_sigma, root_epsilon;
};

std::vector<LjType> classify_lj_types(const Topology& topology);

// Atoms in no water and no star.
std::vector<int> free_atoms(const Topology& topology);

// Hands the force on each water's site to its atoms.
void move_site_forces(const Topology& topology, std::vector<Vec3>& forces);

// The topology must have at least one water.
template <class T>
RigidWater<T> rigid_water(const Topology& topology) {
    const auto& atoms = topology.waters.molecules.front().atoms;
    return {topology.masses[atoms[0]], topology.masses[atoms[1]], topology.waters.oh, topology.waters.hh};
}

}  // namespace md
