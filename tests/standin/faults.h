// Faults on request. STANDIN_FAULT=KIND@N strikes the Nth chance since kernels were last loaded, and KIND@N+ every
// chance from the Nth on. If STANDIN_FAULT_ONCE names a file, the first strike creates it and none follows while it
// exists, in this process or a later one.
//
//   kind       each chance is           the effect is
//   launch     a kernel that runs       CUDA_ERROR_LAUNCH_FAILED, until the context is destroyed (a real driver
//                                       may need a new process, so slotmd never counts on a new context)
//   lost       a kernel that runs       CUDA_ERROR_UNKNOWN, for the rest of the process
//   memory     an allocation            CUDA_ERROR_OUT_OF_MEMORY
//   no-binary  a module load            CUDA_ERROR_NO_BINARY_FOR_GPU
//   cufft      a call of cufftExec*     CUFFT_EXEC_FAILED
//   nan        an inverse transform     one value of the result is not a number
//   huge       an inverse transform     one value has the top bits of its exponent set
//   wrong      an inverse transform     the result is half as large again
//
// slotmd makes one inverse transform for each evaluation of the forces, with its own kernel or, for a large mesh,
// with cuFFT.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace standin {

class __attribute__((visibility("default"))) Faults {
public:
    // Reads the environment.
    Faults();

    // Counts one chance.
    bool strikes(std::string_view kind);

private:
    std::string kind_, marker_;
    long first_ = 1;
    long chances_ = 0;
    bool lasting_ = false;
};

// Gives "nan", "huge" and "wrong" one chance each, on the result of an inverse transform.
__attribute__((visibility("default"))) void corrupt_potential(Faults& faults, std::span<float> potential);

}  // namespace standin
