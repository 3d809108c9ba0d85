#pragma once

#include "kernels/cuda/device/arguments.h"
#include "kernels/cuda/host/gpu.h"
#include "kernels/system/topology.h"

namespace md::cuda {

// Bonded terms, 1-4 pairs, excluded pairs and restraints.
class Bonded {
public:
    // No call of `schedule` covers more than `max_step_count` steps.
    Bonded(const Gpu& gpu, const Topology& topology, int max_step_count);

    // Uploads the restraints' force constants for consecutive steps. Not during a capture.
    void schedule(std::int64_t first_step, int steps);

    // `step_offset` counts from the first step that was scheduled.
    BondedTerms get_terms(bool includes_water_exclusions, int step_offset) const;

private:
    template <class Source, class Convert>
    auto upload(const char* name, const std::vector<Source>& sources, Convert convert);
    void upload_maps();
    void upload_excluded_pairs();
    void upload_restraints();

    const Topology& topology_;
    Tables tables_;
    BondedTerms bonded_{};
    int excluded_outside_waters_ = 0;
    Buffer<float> force_constants_;
    std::vector<float> scheduled_;
};

}  // namespace md::cuda
