#pragma once

#include "kernels/cuda/host/device_state.h"
#include "kernels/cuda/host/launcher.h"

namespace md::cuda {

// Changes the volume. All of its work goes into the main stream.
class CellScaler {
public:
    // `cell` needs only its pivot, its volume coefficient and its limits.
    CellScaler(const Launcher& launch, const DeviceState& state, const CellArguments& cell);

    // Derives the geometry from a cell that the host has uploaded.
    void load() const;
    // `action` is kPropose or kScale. Waters' sites remain to be placed.
    void scale(CellAction action) const;
    // `action` is kDecide or kMeasure after `scale`, and then optionally kRevert.
    void finish(CellAction action) const;

private:
    void update_cell(CellAction action) const;

    const Launcher& launch_;
    Tables tables_;
    CellArguments cell_;
    ScalingArguments scaling_{};
};

}  // namespace md::cuda
