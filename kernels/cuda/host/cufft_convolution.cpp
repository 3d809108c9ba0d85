// The convolution of a large mesh, by cuFFT, which is loaded at run time.
#include <fmt/format.h>

#include "kernels/cuda/host/convolution.h"
#include "kernels/cuda/host/cufft_api.h"
#include "kernels/system/errors.h"

namespace md::cuda {
namespace {

// `slotctl check` finds this sentence in the program by its first four words, and quotes it.
constexpr const char* kCufftCondition =
    "cuFFT is needed only for a mesh with over 108 points along an edge, as in a cell over about 18 nm wide";
static_assert(kMaxFusedCubeEdge == 108);

// The release that goes with our toolkit comes first: it is the one that a project ships.
platform::SharedLibrary load_cufft(const Vector<int>& points) {
    constexpr int kToolkitCufftVersion = CUDA_VERSION / 1000 - 1;
    const auto get_file_name = [](int release) {
#ifdef _WIN32
        return fmt::format("cufft64_{}.dll", release);
#else
        return fmt::format("libcufft.so.{}", release);
#endif
    };
    std::vector<std::string> names = {get_file_name(kToolkitCufftVersion),
                                      get_file_name(kToolkitCufftVersion == 11 ? 12 : 11)};
    if (*SLOTMD_CUFFT_FOLDER != '\0') names.push_back(SLOTMD_CUFFT_FOLDER "/" + get_file_name(kToolkitCufftVersion));
    std::string first_error;
    for (const std::string& name : names) {
        try {
            return platform::SharedLibrary(name, platform::SharedLibrary::Origin::kShipped);
        } catch (const platform::LoadError& error) {
            if (first_error.empty()) first_error = error.what();
        }
    }
    throw platform::LoadError(fmt::format("cannot load cuFFT: {}. This run's mesh has {} x {} x {} points. {}",
                                          first_error, points.x, points.y, points.z, kCufftCondition));
}

void check(cufftResult result, const char* action) {
    if (result == CUFFT_SUCCESS) return;
    const char* name = result == CUFFT_ALLOC_FAILED     ? "CUFFT_ALLOC_FAILED"
                       : result == CUFFT_INTERNAL_ERROR ? "CUFFT_INTERNAL_ERROR"
                       : result == CUFFT_EXEC_FAILED    ? "CUFFT_EXEC_FAILED"
                       : result == CUFFT_SETUP_FAILED   ? "CUFFT_SETUP_FAILED"
                       : result == CUFFT_NOT_SUPPORTED  ? "CUFFT_NOT_SUPPORTED"
                                                        : "cuFFT error";
    throw DeviceError(fmt::format("cannot {}: {} ({})", action, name, static_cast<int>(result)));
}

class Plan {
public:
    Plan(const platform::SharedLibrary& library, const Vector<int>& size, cufftType type) {
        decltype(&cufftPlan3d) plan = nullptr;
        library.bind(plan, "cufftPlan3d");
        library.bind(set_stream, "cufftSetStream");
        library.bind(execute_forward, "cufftExecR2C");
        library.bind(execute_inverse, "cufftExecC2R");
        library.bind(destroy, "cufftDestroy");
        check(plan(&handle, size[0], size[1], size[2], type), "plan a Fourier transform");
    }
    ~Plan() { destroy(handle); }
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;

    cufftHandle handle = 0;
    decltype(&cufftSetStream) set_stream = nullptr;
    decltype(&cufftExecR2C) execute_forward = nullptr;
    decltype(&cufftExecC2R) execute_inverse = nullptr;
    decltype(&cufftDestroy) destroy = nullptr;
};

// Neither transform is normalized. The last dimension is contiguous, and has size / 2 + 1 waves.
class CufftConvolution final : public Convolution {
public:
    CufftConvolution(const ConvolutionInput& input, const platform::SharedLibrary& library)
        : launch_(input.launch),
          tables_(launch_.gpu),
          arguments_(input.arguments),
          potential_(input.potential),
          wave_count_(arguments_.points.x * arguments_.points.y * (arguments_.points.z / 2 + 1)),
          forward_(library, arguments_.points, CUFFT_R2C),
          inverse_(library, arguments_.points, CUFFT_C2R) {
        for (const Plan* plan : {&forward_, &inverse_}) {
            check(plan->set_stream(plan->handle, launch_.gpu.main_stream().get()), "give cuFFT a stream");
        }
        arguments_.waves = tables_.add_zeros<Wave>("mesh's transform", wave_count_);
        for (int axis = 0; axis < 3; ++axis) {
            std::vector<Mode> modes(arguments_.points[axis]);
            for (int mode = 0; mode < std::ssize(modes); ++mode) modes[mode] = get_mode(input.plan, axis, mode);
            arguments_.modes[axis] = tables_.add("mesh's modes", modes);
        }
    }

    void enqueue(OutputKind output) const override {
        auto* waves = reinterpret_cast<cufftComplex*>(arguments_.waves);
        check(forward_.execute_forward(forward_.handle, &arguments_.density->re, waves), "transform the mesh");
        if (output == OutputKind::kEnergy) return launch_(launch_.sum_wave_energy, wave_count_, arguments_);
        launch_(launch_.convolve_waves, wave_count_, arguments_);
        check(inverse_.execute_inverse(inverse_.handle, waves, potential_), "transform the mesh back");
    }

private:
    const Launcher& launch_;
    Tables tables_;
    ConvolutionArguments arguments_;
    float* potential_;
    int wave_count_;
    Plan forward_, inverse_;
};

}  // namespace

std::unique_ptr<Convolution> make_cufft_convolution(const ConvolutionInput& input) {
    return std::make_unique<CufftConvolution>(input, load_cufft(input.arguments.points));
}

}  // namespace md::cuda
