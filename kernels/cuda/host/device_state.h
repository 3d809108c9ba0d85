#pragma once

#include "kernels/cuda/device/arguments.h"
#include "kernels/cuda/host/gpu.h"
#include "kernels/engine/engine.h"
#include "kernels/system/molecules.h"

namespace md::cuda {

// All that the host needs to know after a batch of work, in one download.
struct Report {
    Status status;
    CellState cell;
};

// Charged atoms take the first slots, those with LJ terms the next, and those without charge the spare ones.
struct SlotLayout {
    explicit SlotLayout(const Topology& topology);

    std::vector<AtomSlots> atoms;  // before the first sort
    int list_sizes[kListKinds] = {};
    int slot_count = 0;
};

// The atoms in GPU memory, as layout.h describes them, and the conversions from and to a State.
class DeviceState {
public:
    DeviceState(const Gpu& gpu, const Topology& topology, const SlotLayout& layout);

    Atoms get_atoms() const;
    CellState* get_cell_state() const { return &report_.data()->cell; }
    const IndexLists& get_molecules() const { return molecules_; }

    // The geometry and the sites remain to be derived. Throws Unstable if a position is not finite or out of range.
    void load(const State& state) const;
    // The step and the box are the caller's to keep.
    State save(std::int64_t step, const Box& box) const;

    // Sets the clock and the cell, and clears the error flags and all sums.
    void reset(std::int64_t step, const CellState& cell) const;
    Report download_report() const { return report_.download().front(); }
    std::vector<Site> download_sites() const { return sites_.download(); }
    Geometry download_geometry() const { return geometry_.download().front(); }

    // The sums of the passes since the last call, which it clears. The energies lack their constant terms.
    Evaluation take_evaluation() const;

private:
    void clear_sums() const;

    const Topology& topology_;
    IndexLists molecules_;
    Buffer<Position> positions_;
    Buffer<Vector<int>> images_;
    Buffer<Motion> motions_;
    Buffer<AtomSlots> slots_;
    Buffer<Site> sites_;  // and a cluster of padding, with no charge
    Buffer<PackedForce> packed_forces_;
    Buffer<WideForce> wide_forces_;
    Buffer<PartialSums> partial_sums_;
    Buffer<Geometry> geometry_;
    Buffer<Report> report_;
};

}  // namespace md::cuda
