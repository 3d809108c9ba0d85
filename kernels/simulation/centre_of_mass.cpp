#include "kernels/simulation/centre_of_mass.h"

namespace md {
namespace {

template <class Value>
Vec3 mean_by_mass(const Topology& topology, const Value& value_of) {
    Vec3 sum{};
    double total_mass = 0;
    for (int atom = 0; atom < topology.size(); ++atom) {
        sum += value_of(atom) * topology.masses[atom];
        total_mass += topology.masses[atom];
    }
    return sum * (1 / total_mass);
}

Vec3 centre_of(const Topology& topology, const State& state) {
    return mean_by_mass(topology, [&](int atom) { return state.unwrapped(atom); });
}

}  // namespace

Vec3 centre_velocity(const Topology& topology, const State& state) {
    return mean_by_mass(topology, [&](int atom) { return state.velocities[atom]; });
}

void remove_momentum(const Topology& topology, State& state) {
    const Vec3 drift = centre_velocity(topology, state);
    for (int atom = 0; atom < topology.size(); ++atom) {
        if (topology.masses[atom] > 0) state.velocities[atom] -= drift;
    }
}

HeldCentre::HeldCentre(const Topology& topology, const State& start)
    : topology_(topology), fractions_(reciprocal_of(start.box).fraction(centre_of(topology, start))) {}

void HeldCentre::apply(State& state) const {
    const Vec3 stray = centre_of(topology_, state) - state.box.at(fractions_);
    for (Vec3& position : state.positions) position -= stray;
    remove_momentum(topology_, state);
}

}  // namespace md
