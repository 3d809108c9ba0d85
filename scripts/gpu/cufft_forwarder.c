// A libcufft.so.11 that forwards to libcufft.so.12, so that a GROMACS built with CUDA 12 runs with CUDA 13's toolkit.
// It exports only the functions that GROMACS calls; their signatures are the same in both releases.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// The library stays loaded. RTLD_DEEPBIND keeps its internal calls from binding to the functions below.
static void* find_symbol(const char* name) {
    void* library = dlopen("libcufft.so.12", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND);
    void* symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol) {
        fprintf(stderr, "cuFFT forwarder: cannot load %s: %s\n", name, dlerror());
        exit(EXIT_FAILURE);
    }
    return symbol;
}

#define FORWARD(name, parameters, arguments)          \
    int name parameters {                             \
        static typeof(name)* _Atomic function;        \
        if (!function) function = find_symbol(#name); \
        return function arguments;                    \
    }

FORWARD(cufftPlanMany,
        (int* plan, int rank, int* n, int* inembed, int istride, int idist, int* onembed, int ostride, int odist,
         int type, int batch),
        (plan, rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch))
FORWARD(cufftSetStream, (int plan, void* stream), (plan, stream))
FORWARD(cufftExecR2C, (int plan, void* input, void* output), (plan, input, output))
FORWARD(cufftExecC2R, (int plan, void* input, void* output), (plan, input, output))
FORWARD(cufftDestroy, (int plan), (plan))
