// The CUDA back end. docs/gpu.md describes how it works.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "kernels/engine/engine.h"

namespace md {

// For tests, and for `cuda_probe sweep`.
struct CudaTuning {
    // These change no bit of a trajectory.
    bool use_graphs = true;
    bool use_branch = false;               // runs the short-range terms in a second stream
    bool overlap_launches = false;         // where the GPU can
    int shared_memory_percent = 0;         // of the L1 cache, for every kernel; 0 for the driver's choice
    int atom_steps_per_batch = 5'000'000;  // between two wake-ups of the host
    int plane_values_per_thread = 3;       // in the fused transform
    bool interleave_bonded_blocks = true;
    int list_capacity = 0;             // entries per cluster to start with; 0 for an estimate
    double max_launch_seconds = 0.25;  // estimated; applies where the driver reports a kernel timeout

    std::optional<bool> pack_step_forces{};  // by default, if the force tolerance allows
    bool pack_evaluated_forces = false;
    bool always_use_cufft = false;
    bool spread_without_tiles = false;
    bool gather_without_tiles = false;
    int prune_period = 0;  // steps; 0 for the default

    // Kernels that were compiled with other settings, and their SLOTMD_CLUSTER_ATOMS.
    std::string fatbin{};
    int cluster_size = 8;
};

struct PairCount {
    long computed = 0;  // with padding, and with those that are masked
    long within_cutoff = 0;
};

class CudaEngine : public Engine {
public:
    // The Coulomb list and the LJ list, as they stand.
    virtual std::array<PairCount, 2> count_pairs() = 0;
};

// `ordinal` is platform::CudaDevice's. Throws DeviceUnusable if the driver, the GPU or kernels that suit it are
// missing, or if the mesh needs cuFFT and that is missing. Any later failure of the driver or of cuFFT throws
// DeviceError, and then the engine is of no more use. One thread at a time may work with CUDA engines.
std::unique_ptr<CudaEngine> make_cuda_engine(const Topology& topology, const Physics& physics, const Method& method,
                                             int ordinal, const CudaTuning& tuning = {});

// False if our own transform serves the mesh.
bool needs_cufft(const std::array<int, 3>& mesh);

// What this build holds kernels for: "sm_75 sm_80 sm_90 compute_90". Empty if it was built without CUDA.
std::string cuda_architectures();

}  // namespace md
