// Constraints and velocities on the host, for setting a state up and for judging one.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/setup/input.h"

namespace md {

// Moves each rigid group to its exact shape. Throws InputError if one is too far from it.
void constrain_positions(const Topology& topology, State& state);

// The largest relative error in a constrained distance.
double constraint_error(const Topology& topology, const State& state);

// Removes the motion that would change a constrained distance.
void constrain_velocities(const Topology& topology, State& state);

// From the Maxwell-Boltzmann distribution, within the constraints and with no net momentum.
void draw_velocities(const Topology& topology, double temperature, std::uint64_t seed, State& state);

double degrees_of_freedom(const Input& input);

// kJ/mol, within the constraints.
struct KineticEnergy {
    double half_step = 0;  // of the velocities as they are, which have the right distribution at any time step
    double on_step = 0;    // after half a kick; added to the potential energy, it gives what leap-frog conserves
    double hottest_atom = 0;
};

KineticEnergy kinetic_energy(const Input& input, const State& state, const std::vector<Vec3>& forces);

}  // namespace md
