#pragma once

#include "kernels/cuda/host/launcher.h"
#include "kernels/engine/method.h"

namespace md::cuda {

// All of its work goes into the main stream.
class Integrator {
public:
    Integrator(const Launcher& launch, const Topology& topology, const Physics& physics, const Atoms& atoms);

    // `step_offset` counts from the GPU's clock. `may_overlap` is LaunchOptions'.
    void integrate(int step_offset, bool may_overlap) const;
    void advance_clock(int step_count) const;
    void place_water_sites() const;

private:
    const Launcher& launch_;
    Tables tables_;
    IntegratorArguments arguments_{};
    bool has_water_sites_;
};

}  // namespace md::cuda
