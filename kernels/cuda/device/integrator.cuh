// The integrator is one kernel with a thread for each rigid group: it collects the forces and clears them, kicks,
// applies the thermostat and the constraints, drifts, places water's site, and writes the sorted copies for the next
// step.
#pragma once

#include "kernels/cuda/device/force_sums.cuh"
#include "kernels/physics/noise.h"

namespace md::cuda {

// An atom's packed sums, which are loaded together before any is cleared.
struct PendingForce {
    PackedForce main, lj;

    MD_DEVICE void load(const Atoms& atoms, const AtomSlots& slots) {
        main = atoms.packed_forces[slots.main];
        lj = slots.lj >= 0 ? atoms.packed_forces[slots.lj] : 0;
    }

    MD_DEVICE Float3 take(ForceSums& sums, const AtomSlots& slots) const {
        const Float3 force = sums.take(slots.main, main);
        return slots.lj >= 0 ? force + sums.take(slots.lj, lj) : force;
    }
};

// The position is a function of the stored positions alone, so that loading a state gives back the same bits. The site
// stays in its image.
MD_DEVICE void place_site(const IntegratorArguments& integrator, const Position (&water)[3], int site) {
    const Atoms& atoms = integrator.atoms;
    const Vector<std::uint32_t>& oxygen = water[0].fraction;
    const Float3 x[3] = {
        {}, to_floats(wrap_fraction(water[1].fraction - oxygen)), to_floats(wrap_fraction(water[2].fraction - oxygen))};
    Position position = atoms.positions[site];
    position.fraction +=
        wrap_fraction(oxygen + round_to_units(water_site(x, integrator.site_weight)) - position.fraction);
    atoms.positions[site] = position;
    update_sites(atoms, atoms.geometry->cell, atoms.slots[site], position);
}

// A group's atoms in registers. All loads come before any store, so that they are in flight together.
template <int N>
struct GroupState {
    int indices[N];
    AtomSlots slots[N];
    Position positions[N];
    float inverse_masses[N];
    Float3 velocities[N], noise[N] = {}, forces[N];

    // Does all that needs no force, which overlaps the preceding launch.
    MD_DEVICE GroupState(const IntegratorArguments& integrator, const int* members) {
        const Atoms& atoms = integrator.atoms;
        MD_UNROLL
        for (int k = 0; k < N; ++k) {
            indices[k] = members[k];
            slots[k] = load_constant(atoms.slots + indices[k]);
            positions[k] = atoms.positions[indices[k]];
            const Motion motion = atoms.motions[indices[k]];
            velocities[k] = motion.velocity;
            inverse_masses[k] = motion.inverse_mass;
        }
        if (integrator.factors.noise == 0) return;
        const std::int64_t step = atoms.status->step + integrator.step_offset;
        MD_UNROLL
        for (int k = 0; k < N; ++k) {
            noise[k] = normal_noise<float>(integrator.seed, NoiseUse::kThermostat, step, std::uint32_t(indices[k]));
        }
    }

    // Returns false if an error flag is set.
    MD_DEVICE bool take_forces(const Atoms& atoms, ForceSums& sums) {
        wait_for_predecessor();
        PendingForce pending[N];
        MD_UNROLL
        for (int k = 0; k < N; ++k) pending[k].load(atoms, slots[k]);
        const bool is_valid = atoms.status->error_flags == 0;
        MD_UNROLL
        for (int k = 0; k < N; ++k) forces[k] = pending[k].take(sums, slots[k]);
        return is_valid;
    }

    template <class Rigid>
    MD_DEVICE void take_step(const IntegratorArguments& integrator, const Rigid& group) {
        const Atoms& atoms = integrator.atoms;
        const Cell<float> cell = atoms.geometry->cell;
        const ReciprocalCell<float> reciprocal = atoms.geometry->reciprocal;
        Float3 before[N] = {}, x[N] = {};
        MD_UNROLL
        for (int k = 1; k < N; ++k) {
            x[k] = before[k] = get_displacement(cell, wrap_fraction(positions[k].fraction - positions[0].fraction));
        }
        langevin_step(group, integrator.factors, forces, noise, x, velocities);
        MD_UNROLL
        for (int k = 0; k < N; ++k) {
            // Fixed point would turn an out-of-range move into a plausible position.
            const Float3 move = reciprocal.fraction(x[k] - before[k]);
            if (!(get_one_norm(move) < 0.5f)) report_error(atoms.status, kNotFinite);
            positions[k].fraction += round_to_units(move * float(kEdgeUnits));
            atoms.positions[indices[k]] = positions[k];
            atoms.motions[indices[k]] = {velocities[k], inverse_masses[k]};
            update_sites(atoms, cell, slots[k], positions[k]);
        }
    }
};

MD_DEVICE void step_water(const IntegratorArguments& integrator, const WaterGroup water, ForceSums& sums) {
    const Atoms& atoms = integrator.atoms;
    GroupState<3> state(integrator, water.atoms);
    if (!state.take_forces(atoms, sums)) return;
    if (water.site >= 0) {
        const AtomSlots slots = load_constant(atoms.slots + water.site);
        PendingForce pending;
        pending.load(atoms, slots);
        share_site_force(pending.take(sums, slots), integrator.site_weight, state.forces);
    }
    state.take_step(integrator, integrator.water);
    if (water.site >= 0) place_site(integrator, state.positions, water.site);
}

template <int Hydrogens = kMaxHydrogens>
MD_DEVICE void step_star(const IntegratorArguments& integrator, const StarGroup& star, ForceSums& sums) {
    if constexpr (Hydrogens > 0) {
        if (star.hydrogens < Hydrogens) return step_star<Hydrogens - 1>(integrator, star, sums);
    }
    GroupState<Hydrogens + 1> state(integrator, star.atoms);
    if constexpr (Hydrogens == 0) {
        if (state.take_forces(integrator.atoms, sums))
            state.take_step(integrator, FreeAtom<float>{{state.inverse_masses[0]}});
    } else {
        Star<Hydrogens, float> group;
        MD_UNROLL
        for (int k = 0; k <= Hydrogens; ++k) {
            group.inverse_mass[k] = state.inverse_masses[k];
            if (k < Hydrogens) group.bond_length[k] = star.lengths[k];
        }
        if (state.take_forces(integrator.atoms, sums)) state.take_step(integrator, group);
    }
}

MD_DEVICE void integrate(const IntegratorArguments& integrator) {
    release_successor();
    ForceSums sums(integrator.atoms);
    const int group = get_thread_index();
    if (group < integrator.star_count) {
        step_star(integrator, integrator.stars[group], sums);
    } else if (group < integrator.star_count + integrator.water_count) {
        step_water(integrator, integrator.waters[group - integrator.star_count], sums);
    }
    sums.flush_checksum();
}

// Ends a segment of steps, and verifies the checksum of their packed forces.
MD_DEVICE void advance_clock(const ClockArguments& clock) {
    Status* status = clock.atoms.status;
    const std::uint32_t checksum = sum_over_warp(clock.atoms.partial_sums[get_lane_index()].force_checksum);
    if (get_lane_index() != 0 || status->error_flags != 0) return;
    if (checksum != 0) return report_error(status, kForceOverflow);
    status->step += clock.step_count;
}

MD_DEVICE void place_water_sites(const IntegratorArguments& integrator) {
    if (get_thread_index() >= integrator.water_count) return;
    const WaterGroup water = integrator.waters[get_thread_index()];
    const Position* positions = integrator.atoms.positions;
    place_site(integrator, {positions[water.atoms[0]], positions[water.atoms[1]], positions[water.atoms[2]]},
               water.site);
}

}  // namespace md::cuda
