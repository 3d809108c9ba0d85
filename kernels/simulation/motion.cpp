#include "kernels/simulation/motion.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/physics/integrator.h"
#include "kernels/physics/noise.h"
#include "kernels/reference/rigid_groups.h"
#include "kernels/simulation/centre_of_mass.h"
#include "kernels/system/errors.h"

namespace md {
namespace {

// Calls visit(i, j, relative error) for each constraint.
template <class Visit>
void for_each_constraint(const Topology& topology, const State& state, Visit visit) {
    const auto measure = [&](int i, int j, double wanted) {
        const double error = std::abs(length(state.positions[i] - state.positions[j]) / wanted - 1);
        visit(i, j, std::isnan(error) ? HUGE_VAL : error);
    };
    for (const auto& [atoms, site] : topology.waters.molecules) {
        measure(atoms[0], atoms[1], topology.waters.oh);
        measure(atoms[0], atoms[2], topology.waters.oh);
        measure(atoms[1], atoms[2], topology.waters.hh);
    }
    for (const HydrogenStar& star : topology.stars) {
        for (int k = 0; k < star.count; ++k) measure(star.centre, star.hydrogens[k], star.lengths[k]);
    }
}

}  // namespace

void constrain_positions(const Topology& topology, State& state) {
    for_each_rigid_group(topology, [&]<std::size_t N>(const auto& group, const std::array<int, N>& atoms) {
        // The solvers are made for small corrections, and a model builder's hydrogens can be far out.
        for (int round = 0; round < 3; ++round) {
            Vec3 move[N] = {};
            group.fix_moves(Gathered(state.positions, atoms).values, move);
            for (std::size_t k = 0; k < N; ++k) state.positions[atoms[k]] += move[k];
        }
    });
    for_each_constraint(topology, state, [](int i, int j, double error) {
        if (error < 1e-6) return;
        throw InputError(fmt::format(
            "atoms {} and {} cannot be brought to their fixed distance: their starting coordinates are far from it",
            i + 1, j + 1));
    });
    place_sites(topology, state);
}

double constraint_error(const Topology& topology, const State& state) {
    double worst = 0;
    for_each_constraint(topology, state, [&](int, int, double error) { worst = std::max(worst, error); });
    return worst;
}

void constrain_velocities(const Topology& topology, State& state) {
    for_each_rigid_group(topology, [&](const auto& group, const auto& atoms) {
        Gathered v(state.velocities, atoms);
        group.fix_velocities(Gathered(state.positions, atoms).values, v.values);
        v.put_back(state.velocities, atoms);
    });
}

void draw_velocities(const Topology& topology, double temperature, std::uint64_t seed, State& state) {
    state.velocities.assign(topology.size(), {});
    for (int atom = 0; atom < topology.size(); ++atom) {
        const double mass = topology.masses[atom];
        if (mass == 0) continue;
        state.velocities[atom] = normal_noise<double, std::uint32_t>(seed, NoiseUse::kStartingVelocities, 0, atom) *
                                 std::sqrt(kBoltzmann * temperature / mass);
    }
    remove_momentum(topology, state);
    constrain_velocities(topology, state);
}

double degrees_of_freedom(const Input& input) {
    const Topology& topology = input.topology;
    double freedoms = 3.0 * static_cast<double>(topology.size() - std::ranges::count(topology.masses, 0.0));
    freedoms -= 3.0 * static_cast<double>(topology.waters.molecules.size());
    for (const HydrogenStar& star : topology.stars) freedoms -= star.count;
    const bool conserves_momentum =
        input.run.holds_centre || (input.physics.friction == 0 && topology.restraints.empty());
    return std::max(1.0, conserves_momentum ? freedoms - 3 : freedoms);
}

KineticEnergy kinetic_energy(const Input& input, const State& state, const std::vector<Vec3>& forces) {
    const Topology& topology = input.topology;
    const Vec3 drift = input.run.holds_centre ? centre_velocity(topology, state) : Vec3{};
    KineticEnergy energy;
    for_each_rigid_group(topology, [&]<std::size_t N>(const auto& group, const std::array<int, N>& atoms) {
        const Gathered x(state.positions, atoms);
        Gathered v(state.velocities, atoms);
        Vec3 kicked[N];
        for (std::size_t k = 0; k < N; ++k) {
            v.values[k] -= drift;
            kicked[k] = v.values[k] + forces[atoms[k]] * (0.5 * input.physics.timestep * group.inverse_mass[k]);
        }
        group.fix_velocities(x.values, v.values);
        group.fix_velocities(x.values, kicked);
        for (std::size_t k = 0; k < N; ++k) {
            const double half_mass = 0.5 * topology.masses[atoms[k]];
            const double own = half_mass * dot(v.values[k], v.values[k]);
            energy.half_step += own;
            energy.hottest_atom = std::max(energy.hottest_atom, own);
            energy.on_step += half_mass * dot(kicked[k], kicked[k]);
        }
    });
    return energy;
}

}  // namespace md
