// Changes of volume: the barostat's trial, decision and undo. The cell is the only state in double precision.
#pragma once

#include "kernels/cuda/device/common.cuh"

namespace md::cuda {

MD_DEVICE void scale_cell(const CellArguments& cell, CellState& state) {
    const Box from = state.box;
    const Box to = from.scaled(state.move.factors);
    if (!(to.get_min_width() >= cell.min_width && get_min_height(to) > cell.min_height)) {
        return report_error(cell.atoms.status, kCellTooSmall);
    }
    state.previous_box = from;
    state.box = to;
    const ReciprocalCell<double> reciprocal = reciprocal_of(to);
    state.offset_correction =
        cell_cast<float>(Box{reciprocal.fraction(from.a) - Vec3{1, 0, 0}, reciprocal.fraction(from.b) - Vec3{0, 1, 0},
                             reciprocal.fraction(from.c) - Vec3{0, 0, 1}});
    state.translation = vector_cast<float>(
        (reciprocal.fraction(cell.pivot) - reciprocal_of(from).fraction(cell.pivot)) * double{kEdgeUnits});
}

// `energy` is the sum of the pass that has just ended, in kJ/mol.
MD_DEVICE void apply_cell_action(const CellArguments& cell, double energy) {
    CellState& state = *cell.state;
    energy += cell.volume_coefficient / state.box.volume();
    if (cell.action == CellAction::kPropose) {
        state.move = state.barostat.propose_move(cell.atoms.status->step, state.barostat_state);
    }
    if (cell.action == CellAction::kPropose || cell.action == CellAction::kScale) {
        state.energy_change = -energy;
        scale_cell(cell, state);
    }
    if (cell.action == CellAction::kMeasure || cell.action == CellAction::kDecide) state.energy_change += energy;
    state.is_rejected = cell.action == CellAction::kRevert ||
                        (cell.action == CellAction::kDecide &&
                         !state.barostat.decide_move(state.move, state.energy_change, state.barostat_state));
    if (state.is_rejected) state.box = state.previous_box;
}

// One block. Only this kernel derives the geometry from the cell, so a loaded state gets the same bits.
MD_DEVICE void update_cell(const CellArguments& cell) {
    __shared__ double partial_energies[kWarpSize];
    const int thread = int(threadIdx.x);
    if (thread < kWarpSize) {
        EnergySum total = {};
        for (EnergySum& sum : cell.atoms.partial_sums[thread].energies) {
            total = {total.coarse + sum.coarse, total.fine + sum.fine};
            sum = {};
        }
        partial_energies[thread] = total.get_energy();
    }
    __syncthreads();
    if (thread == 0 && cell.atoms.status->error_flags == 0) {
        double energy = 0;
        for (const double partial_energy : partial_energies) energy += partial_energy;
        apply_cell_action(cell, energy);
    }
    __syncthreads();

    const Box box = cell.state->box;
    Geometry& geometry = *cell.atoms.geometry;
    if (thread < kShiftCount) {
        const Vector<int> image = {thread / kShiftsPerEdge / kShiftsPerEdge,
                                   thread / kShiftsPerEdge % kShiftsPerEdge - kMaxShift,
                                   thread % kShiftsPerEdge - kMaxShift};
        geometry.shifts[get_shift_index(image.x, image.y, image.z)].x =
            vector_cast<float>(box.at(vector_cast<double>(image)));
    }
    if (thread != 0) return;
    const ReciprocalCell<double> exact = reciprocal_of(box);
    const ReciprocalCell<float> reciprocal = {vector_cast<float>(exact.a), vector_cast<float>(exact.b),
                                              vector_cast<float>(exact.c)};
    geometry.cell = cell_cast<float>(box);
    geometry.reciprocal = reciprocal;
    // Gershgorin's bound on the largest eigenvalue of the face normals' Gram matrix.
    const float ab = fabsf(dot(unit(reciprocal.a), unit(reciprocal.b)));
    const float ac = fabsf(dot(unit(reciprocal.a), unit(reciprocal.c)));
    const float bc = fabsf(dot(unit(reciprocal.b), unit(reciprocal.c)));
    geometry.skew = 1 + ab + ac + bc - fminf(ab, fminf(ac, bc));
}

// True if the thread has an atom, and no error flag is set.
MD_DEVICE bool should_move_atom(const Atoms& atoms) {
    return get_thread_index() < atoms.count && atoms.status->error_flags == 0;
}

// From the first atom of its molecule, through any number of images.
MD_DEVICE Vector<long long> get_offset_in_molecule(const ScalingArguments& scaling, const Position* positions,
                                                   int atom) {
    const int first = scaling.molecules[scaling.molecule_indices[atom]].first_atom;
    const Vector<int> images = scaling.atoms.images[atom] - scaling.atoms.images[first];
    return vector_cast<long long>(images) * (1LL << kEdgeBits) +
           vector_cast<long long>(vector_cast<int>(positions[atom].fraction - positions[first].fraction));
}

MD_DEVICE void sum_molecules(const ScalingArguments& scaling) {
    if (!should_move_atom(scaling.atoms)) return;
    const int atom = get_thread_index();
    scaling.old_positions[atom] = scaling.atoms.positions[atom];
    const Vector<long long> offset = get_offset_in_molecule(scaling, scaling.atoms.positions, atom);
    if (offset == Vector<long long>{}) return;
    Vector<unsigned long long>& sum = scaling.offset_sums[scaling.molecule_indices[atom]];
    add_signed(&sum.x, offset.x);
    add_signed(&sum.y, offset.y);
    add_signed(&sum.z, offset.z);
}

MD_DEVICE void set_position(const Atoms& atoms, int atom, const Position& position) {
    atoms.positions[atom] = position;
    update_sites(atoms, atoms.geometry->cell, atoms.slots[atom], position);
}

// A molecule's mean position is scaled with the cell, and the molecule keeps its shape.
MD_DEVICE void move_molecules(const ScalingArguments& scaling) {
    if (!should_move_atom(scaling.atoms)) return;
    const int atom = get_thread_index();
    const int molecule = scaling.molecule_indices[atom];
    const Float3 mean = vector_cast<float>(vector_cast<long long>(scaling.offset_sums[molecule])) *
                        (1 / float(scaling.molecules[molecule].size));
    const Float3 offset = vector_cast<float>(get_offset_in_molecule(scaling, scaling.old_positions, atom)) - mean;
    Position position = scaling.old_positions[atom];
    position.fraction +=
        round_to_units(scaling.state->offset_correction.at(offset)) + round_to_units(scaling.state->translation);
    set_position(scaling.atoms, atom, position);
}

// Clears the molecules' sums, and restores the positions if the move was rejected.
MD_DEVICE void finish_scaling(const ScalingArguments& scaling) {
    const int index = get_thread_index();
    if (index < scaling.molecule_count) scaling.offset_sums[index] = {};
    if (should_move_atom(scaling.atoms) && scaling.state->is_rejected) {
        set_position(scaling.atoms, index, scaling.old_positions[index]);
    }
}

}  // namespace md::cuda
