// The stand-in cuFFT: three-dimensional real transforms in the basic layout, computed by FFTW. It holds callers to
// the "Data Layout" section of cuFFT's manual: the last dimension is contiguous and keeps n/2+1 complex values,
// pointers are aligned as complex numbers, an inverse transform needs Hermitian input, and it overwrites that input.
#include <fftw3.h>

#pragma GCC visibility push(default)
#include "kernels/cuda/host/cufft_api.h"
#pragma GCC visibility pop

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdio>
#include <limits>
#include <span>

#include "tests/standin/cards.h"
#include "tests/standin/context.h"

using namespace standin;

namespace {

using Complex = std::complex<float>;

struct Plan {
    std::array<int, 3> size{};
    cufftType type = CUFFT_R2C;
    CUstream stream = nullptr;
    std::shared_ptr<fftwf_plan_s> fftw;

    std::size_t reals() const { return std::size_t{1} * size[0] * size[1] * size[2]; }
    std::size_t complexes() const { return std::size_t{1} * size[0] * size[1] * (size[2] / 2 + 1); }
};

// A handle is a position here. The context owns the plans, so they die with it.
std::vector<Plan*>& plans = *new std::vector<Plan*>;

Plan& plan_of(const CUctx_st& context, cufftHandle handle) {
    return context.live(handle >= 1 && handle <= static_cast<int>(plans.size()) ? plans[handle - 1] : nullptr);
}

cufftResult call_cufft(const char* name, cufftResult otherwise, const std::function<void(CUctx_st&)>& body) {
    switch (call(name, body)) {
        case CUDA_SUCCESS:
            return CUFFT_SUCCESS;
        case CUDA_ERROR_INVALID_HANDLE:
            return CUFFT_INVALID_PLAN;
        case CUDA_ERROR_INVALID_VALUE:
            return CUFFT_INVALID_VALUE;
        default:
            return otherwise;
    }
}

const Plan& checked_plan(CUctx_st& context, cufftHandle handle, cufftType type, const void* real, const void* complex) {
    const Plan& plan = plan_of(context, handle);
    require(plan.type == type, CUDA_ERROR_INVALID_HANDLE, "the plan is for the other direction");
    require(real != complex, CUDA_ERROR_INVALID_VALUE, "in-place transforms, which need padded rows, are not modelled");
    for (const auto& [pointer, bytes] :
         {std::pair{real, plan.reals() * sizeof(float)}, std::pair{complex, plan.complexes() * sizeof(Complex)}}) {
        const auto address = reinterpret_cast<CUdeviceptr>(pointer);
        require(address % sizeof(Complex) == 0, CUDA_ERROR_INVALID_VALUE, "the data are not aligned");
        context.require_device_range(address, bytes);
    }
    require(!context.faults.strikes("cufft"), CUDA_ERROR_UNKNOWN, "");
    return plan;
}

// Only the planes that hold both a wave and its mirror image can be wrong.
bool is_hermitian(const Plan& plan, std::span<const Complex> waves) {
    const auto [nx, ny, nz] = plan.size;
    float largest = 0;
    float mismatch = 0;
    for (int z = 0; z <= nz / 2; ++z) {
        for (int row = 0; row < nx * ny; ++row) {
            const Complex wave = waves[row * (nz / 2 + 1) + z];
            largest = std::max(largest, std::norm(wave));
            if (2 * z % nz != 0) continue;
            const int mirror = (nx - row / ny) % nx * ny + (ny - row % ny) % ny;
            mismatch = std::max(mismatch, std::norm(wave - std::conj(waves[mirror * (nz / 2 + 1) + z])));
        }
    }
    return !(mismatch > 1e-7F * largest);
}

void invert(CUctx_st& context, const Plan& plan, std::span<Complex> waves, std::span<float> result) {
    ++context.counts.transforms;
    if (!is_hermitian(plan, waves)) {
        std::fprintf(stderr, "stand-in cuFFT: the input of an inverse transform is not Hermitian\n");
        context.failure = CUDA_ERROR_LAUNCH_FAILED;
    }
    fftwf_execute_dft_c2r(plan.fftw.get(), reinterpret_cast<fftwf_complex*>(waves.data()), result.data());
    std::ranges::fill(waves, Complex(std::numeric_limits<float>::quiet_NaN()));
    corrupt_potential(context.faults, result);
}

}  // namespace

STANDIN_API cufftResult cufftPlan3d(cufftHandle* plan, int nx, int ny, int nz, cufftType type) {
    if (std::min({nx, ny, nz}) < 1) return CUFFT_INVALID_SIZE;
    if (type != CUFFT_R2C && type != CUFFT_C2R) return CUFFT_INVALID_TYPE;
    return call_cufft(__func__, CUFFT_INTERNAL_ERROR, [&](CUctx_st& context) {
        context.forbid_capture();  // planning allocates
        Plan& made = *plans.emplace_back(context.create<Plan>());
        made.size = {nx, ny, nz};
        made.type = type;
        std::vector<float> reals(made.reals());
        std::vector<Complex> waves(made.complexes());
        auto* complexes = reinterpret_cast<fftwf_complex*>(waves.data());
        constexpr unsigned kFlags = FFTW_ESTIMATE | FFTW_UNALIGNED;
        made.fftw.reset(type == CUFFT_R2C ? fftwf_plan_dft_r2c_3d(nx, ny, nz, reals.data(), complexes, kFlags)
                                          : fftwf_plan_dft_c2r_3d(nx, ny, nz, complexes, reals.data(), kFlags),
                        fftwf_destroy_plan);
        *plan = static_cast<cufftHandle>(plans.size());
    });
}

STANDIN_API cufftResult cufftSetStream(cufftHandle plan, CUstream stream) {
    return call_cufft(__func__, CUFFT_INTERNAL_ERROR,
                      [&](CUctx_st& context) { plan_of(context, plan).stream = &context.live(stream); });
}

STANDIN_API cufftResult cufftExecR2C(cufftHandle plan, cufftReal* idata, cufftComplex* odata) {
    return call_cufft(__func__, CUFFT_EXEC_FAILED, [&](CUctx_st& context) {
        const Plan& checked = checked_plan(context, plan, CUFFT_R2C, idata, odata);
        context.enqueue(checked.stream, [&context, checked, idata, odata] {
            ++context.counts.transforms;
            fftwf_execute_dft_r2c(checked.fftw.get(), idata, reinterpret_cast<fftwf_complex*>(odata));
        });
    });
}

STANDIN_API cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* idata, cufftReal* odata) {
    return call_cufft(__func__, CUFFT_EXEC_FAILED, [&](CUctx_st& context) {
        const Plan& checked = checked_plan(context, plan, CUFFT_C2R, odata, idata);
        context.enqueue(checked.stream, [&context, checked, idata, odata] {
            invert(context, checked, {reinterpret_cast<Complex*>(idata), checked.complexes()},
                   {odata, checked.reals()});
        });
    });
}

STANDIN_API cufftResult cufftDestroy(cufftHandle plan) {
    return call_cufft(__func__, CUFFT_INTERNAL_ERROR, [&](CUctx_st& context) {
        context.finish_all();
        context.destroy(&plan_of(context, plan));
        plans[plan - 1] = nullptr;
    });
}
