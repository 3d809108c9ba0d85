#include "kernels/cuda/host/cell_scaler.h"

namespace md::cuda {

CellScaler::CellScaler(const Launcher& launch, const DeviceState& state, const CellArguments& cell)
    : launch_(launch), tables_(launch.gpu), cell_(cell) {
    cell_.atoms = state.get_atoms();
    cell_.state = state.get_cell_state();
    std::vector<int> molecule_indices(cell_.atoms.count);
    std::vector<Molecule> molecules;
    for (int molecule = 0; molecule < state.get_molecules().size(); ++molecule) {
        const auto atoms = state.get_molecules()[molecule];
        molecules.push_back({atoms.front(), static_cast<int>(atoms.size())});
        for (const int atom : atoms) molecule_indices[atom] = molecule;
    }
    scaling_ = {.atoms = cell_.atoms,
                .state = cell_.state,
                .molecule_count = state.get_molecules().size(),
                .molecule_indices = tables_.add("atoms' molecules", molecule_indices),
                .molecules = tables_.add("molecules", molecules),
                .offset_sums = tables_.add_zeros<Vector<unsigned long long>>("molecules' centers", molecules.size()),
                .old_positions = tables_.add_zeros<Position>("positions before a change of volume", cell_.atoms.count)};
}

void CellScaler::update_cell(CellAction action) const {
    CellArguments arguments = cell_;
    arguments.action = action;
    launch_(launch_.update_cell, {.block_count = 1}, arguments);
}

void CellScaler::load() const { update_cell(CellAction::kLoad); }

void CellScaler::scale(CellAction action) const {
    update_cell(action);
    launch_(launch_.sum_molecules, scaling_.atoms.count, scaling_);
    launch_(launch_.move_molecules, scaling_.atoms.count, scaling_);
}

void CellScaler::finish(CellAction action) const {
    update_cell(action);
    launch_(launch_.finish_scaling, scaling_.atoms.count, scaling_);
}

}  // namespace md::cuda
