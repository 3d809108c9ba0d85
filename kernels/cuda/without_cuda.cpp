#include "kernels/cuda/cuda_engine.h"
#include "kernels/system/errors.h"

namespace md {

std::unique_ptr<CudaEngine> make_cuda_engine(const Topology&, const Physics&, const Method&, int, const CudaTuning&) {
    throw DeviceUnusable("this slotmd was built without CUDA");
}

bool needs_cufft(const std::array<int, 3>&) { return false; }

std::string cuda_architectures() { return {}; }

}  // namespace md
