// The state behind the stand-in's computing calls. Work is queued with its dependencies and runs only when the host
// waits for it, in a random order that respects them. So a missing event or a missing wait changes the results.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/standin/counts.h"
#include "tests/standin/faults.h"

#pragma GCC visibility push(default)  // the stand-in cuFFT builds on all of this
namespace standin {

// A call breaks one of the API's rules. The rule is printed, and the call returns the code.
struct Refusal {
    CUresult code;
    std::string rule;
};

inline void require(bool holds, CUresult code, const char* rule) {
    if (!holds) throw Refusal{code, rule};
}

struct Operation;
using Operations = std::vector<std::shared_ptr<Operation>>;

struct Operation {
    std::function<void()> work;  // empty once it has run
    Operations after;
};

struct Capture {
    CUstream origin = nullptr;
    std::thread::id thread;
    Operations nodes;
    bool open = true;
    bool invalidated = false;
};

// A place in a stream: what later work has to wait for.
struct Position {
    Operations last;
    std::shared_ptr<Capture> capture;
};

}  // namespace standin

struct CUstream_st {
    standin::Position position;
    standin::Operations before_capture;
};

struct CUevent_st {
    standin::Position position;
    unsigned flags = 0;
};

struct CUctx_st {
    CUctx_st();
    ~CUctx_st();
    CUctx_st(const CUctx_st&) = delete;
    CUctx_st& operator=(const CUctx_st&) = delete;

    template <class Object>
    Object* create() {
        auto object = std::make_shared<Object>();
        objects.emplace(object.get(), object);
        return object.get();
    }
    template <class Object>
    Object& live(Object* handle) const {
        standin::require(objects.contains(handle), CUDA_ERROR_INVALID_HANDLE,
                         "the handle is null, destroyed or from another context");
        return *handle;
    }
    template <class Object>
    void destroy(Object* handle) {
        objects.erase(&live(handle));
    }

    void enqueue(CUstream stream, std::function<void()> work);
    // Runs the operations and all that they depend on.
    void finish(const standin::Operations& operations);
    void finish_all();
    // For calls that wait or allocate: they fail during a capture, and spoil it.
    void forbid_capture();
    void require_device_range(CUdeviceptr start, std::size_t bytes) const;

    using Blocks = std::map<CUdeviceptr, std::size_t>;
    Blocks device_memory, pinned_memory;
    std::map<const void*, std::shared_ptr<void>> objects;
    std::set<CUstream> streams;
    CUresult failure = CUDA_SUCCESS;  // once set, every call returns it
    standin::Faults faults;
    standin::Counts counts;
    std::mt19937 random;
    int users = 0;
    int architecture = 0;
};

namespace standin {

// Runs one API call on the thread's current context, under the driver's lock.
CUresult call(const char* name, const std::function<void(CUctx_st&)>& body);

// The card falls off the bus: no context can be made again.
void lose_device(CUctx_st& context);

bool covers(const CUctx_st::Blocks& blocks, CUdeviceptr start, std::size_t bytes);

// Device memory is host memory here.
inline void* host_address(CUdeviceptr address) {
    return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace standin
#pragma GCC visibility pop
