// NVIDIA's driver, loaded at run time so that a program also starts on a machine without one. This part lists the
// cards and needs none of the toolkit's headers; code that computes binds further entry points through library().
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "platform/shared_library.h"

namespace platform {

// A driver call failed. The text names the action and the driver's error, such as CUDA_ERROR_LAUNCH_FAILED.
struct CudaError : std::runtime_error {
    CudaError(const std::string& text, int result) : std::runtime_error(text), code(result) {}
    int code;  // the CUresult
};

struct CudaDevice {
    int ordinal = 0;         // its position under this process's CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER
    std::string name;        // "NVIDIA GeForce RTX 3080"
    std::string uuid;        // "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6", as nvidia-smi prints it
    std::string pci_bus_id;  // "0000:02:00.0"
    int architecture = 0;    // 86 for compute capability 8.6
    int multiprocessors = 0;
    std::size_t memory_bytes = 0;
    bool has_kernel_timeout = false;  // the system resets the GPU if a kernel runs for about 2 s
};

class CudaDriver {
public:
    // Throws LoadError if no driver is installed, and CudaError if it does not start. A driver that sees no card
    // starts, and lists none. The driver reads its environment variables once in a process.
    CudaDriver();

    // The newest CUDA release that the driver supports: 12020 for 12.2.
    int version() const;

    std::vector<CudaDevice> devices() const;

    // Throws CudaError unless `result` is CUDA_SUCCESS. `action` completes the phrase "cannot ...".
    void check(int result, const std::string& action) const;

    const SharedLibrary& library() const { return library_; }

private:
    template <class... Arguments>
    void call(const char* symbol, Arguments... arguments) const;
    CudaDevice describe(int ordinal) const;

    SharedLibrary library_;
    bool sees_cards_ = false;
};

}  // namespace platform
