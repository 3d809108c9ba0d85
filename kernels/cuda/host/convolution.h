#pragma once

#include <memory>

#include "kernels/cuda/host/launcher.h"
#include "kernels/engine/ewald_plan.h"

namespace md::cuda {

// Turns the charges on the mesh into their potential or their energy, in the main stream, and clears them.
class Convolution {
public:
    virtual ~Convolution() = default;
    virtual void enqueue(OutputKind output) const = 0;
};

struct ConvolutionInput {
    const Launcher& launch;
    const EwaldPlan<float>& plan;
    ConvolutionArguments arguments;  // without the modes and the waves, whose order is the transform's own
    float* potential;
};

// For the mode with this index along the edge.
inline Mode get_mode(const EwaldPlan<float>& plan, int axis, int index) {
    const int size = static_cast<int>(plan.deconvolution[axis].size());
    return {static_cast<float>(2 * index > size ? index - size : index), plan.deconvolution[axis][index]};
}

// True for every mesh with at most this many points along each edge, and for some longer ones.
inline constexpr int kMaxFusedCubeEdge = 108;
bool fits_fused_convolution(const Vector<int>& points);

// By our own kernels.
std::unique_ptr<Convolution> make_fused_convolution(const ConvolutionInput& input, int values_per_thread);

// Loads cuFFT. Throws platform::LoadError if it is not installed.
std::unique_ptr<Convolution> make_cufft_convolution(const ConvolutionInput& input);

}  // namespace md::cuda
