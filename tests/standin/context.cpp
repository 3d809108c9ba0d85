#include "tests/standin/context.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "tests/standin/cards.h"

namespace standin {
namespace {

// Never destroyed, so that calls from other libraries' exit handlers stay safe.
struct Driver {
    std::mutex lock;
    std::map<CUdevice, std::unique_ptr<CUctx_st>> primary_contexts;
    unsigned contexts_made = 0;
    bool device_lost = false;
};
Driver& driver = *new Driver;

thread_local CUcontext current_context = nullptr;

unsigned long next_seed() {
    const char* seed = std::getenv("STANDIN_SEED");
    return (seed != nullptr ? std::strtoul(seed, nullptr, 10) : 0) * 1000003 + driver.contexts_made++;
}

bool is_live(CUcontext context) {
    for (const auto& [device, primary] : driver.primary_contexts) {
        if (primary.get() == context) return true;
    }
    return false;
}

CUresult call_without_context(const char* name, const std::function<void()>& body) {
    const std::scoped_lock lock(driver.lock);
    try {
        body();
        return CUDA_SUCCESS;
    } catch (const Refusal& refusal) {
        if (!refusal.rule.empty()) std::fprintf(stderr, "stand-in driver: %s: %s\n", name, refusal.rule.c_str());
        return refusal.code;
    }
}

const Card& card_of(CUdevice device) {
    CUdevice checked = 0;
    const CUresult result = cuDeviceGet(&checked, device);
    require(result == CUDA_SUCCESS, result, "no such device, or cuInit was not called");
    return visible_cards()[checked];
}

// What is left to run of some operations and their ancestors.
struct Backlog {
    struct Entry {
        std::shared_ptr<Operation> operation;
        int unmet = 0;
        std::vector<std::size_t> followers;
    };

    explicit Backlog(const Operations& goals) {
        for (const auto& goal : goals) {
            if (goal->work) index_of(goal);
        }
        for (std::size_t i = 0; i < entries.size(); ++i) {
            for (const auto& earlier : entries[i].operation->after) {
                if (!earlier->work) continue;
                const std::size_t leader = index_of(earlier);
                entries[leader].followers.push_back(i);
                ++entries[i].unmet;
            }
            if (entries[i].unmet == 0) ready.push_back(i);
        }
    }

    std::size_t index_of(const std::shared_ptr<Operation>& operation) {
        const auto [place, is_new] = indices.emplace(operation.get(), entries.size());
        if (is_new) entries.push_back({operation, 0, {}});
        return place->second;
    }

    std::unordered_map<const Operation*, std::size_t> indices;
    std::vector<Entry> entries;
    std::vector<std::size_t> ready;
};

}  // namespace

CUresult call(const char* name, const std::function<void(CUctx_st&)>& body) {
    return call_without_context(name, [&] {
        require(is_live(current_context), CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
        require(current_context->failure == CUDA_SUCCESS, current_context->failure, "");
        body(*current_context);
        require(current_context->failure == CUDA_SUCCESS, current_context->failure, "");
    });
}

void lose_device(CUctx_st& context) {
    driver.device_lost = true;
    context.failure = CUDA_ERROR_UNKNOWN;
}

bool covers(const CUctx_st::Blocks& blocks, CUdeviceptr start, std::size_t bytes) {
    auto block = blocks.upper_bound(start);
    if (block == blocks.begin()) return false;
    --block;
    return start + bytes <= block->first + block->second;
}

}  // namespace standin

using namespace standin;

CUctx_st::CUctx_st() : random(next_seed()) {}

CUctx_st::~CUctx_st() {
    for (const Blocks* blocks : {&device_memory, &pinned_memory}) {
        for (const auto& [start, bytes] : *blocks) std::free(host_address(start));
    }
}

void CUctx_st::enqueue(CUstream stream, std::function<void()> work) {
    Position& position = live(stream).position;
    require(!position.capture || !position.capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
    position.last = {std::make_shared<Operation>(Operation{std::move(work), position.last})};
    if (position.capture) {
        position.capture->nodes.push_back(position.last.front());
    } else {
        ++counts.submissions;
    }
}

void CUctx_st::finish(const Operations& operations) {
    Backlog backlog(operations);
    auto& ready = backlog.ready;
    while (!ready.empty()) {
        // Mostly the newest, so that one branch can get far ahead of another.
        if (random() % 4 == 0) std::swap(ready[random() % ready.size()], ready.back());
        const Backlog::Entry& entry = backlog.entries[ready.back()];
        ready.pop_back();
        const auto work = std::exchange(entry.operation->work, nullptr);
        entry.operation->after.clear();
        if (failure == CUDA_SUCCESS) work();
        const auto known = static_cast<std::ptrdiff_t>(ready.size());
        for (const std::size_t follower : entry.followers) {
            if (--backlog.entries[follower].unmet == 0) ready.push_back(follower);
        }
        std::shuffle(ready.begin() + known, ready.end(), random);
    }
}

void CUctx_st::finish_all() {
    forbid_capture();
    Operations all;
    for (CUstream stream : streams) all.insert(all.end(), stream->position.last.begin(), stream->position.last.end());
    finish(all);
}

void CUctx_st::forbid_capture() {
    for (CUstream stream : streams) {
        if (!stream->position.capture) continue;
        stream->position.capture->invalidated = true;
        throw Refusal{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed while a stream is being captured"};
    }
}

void CUctx_st::require_device_range(CUdeviceptr start, std::size_t bytes) const {
    require(covers(device_memory, start, bytes), CUDA_ERROR_INVALID_VALUE, "the range is not inside one allocation");
}

STANDIN_API CUresult cuDevicePrimaryCtxSetFlags(CUdevice dev, unsigned flags) {
    return call_without_context(__func__, [&] {
        card_of(dev);
        require((flags & ~CU_CTX_FLAGS_MASK) == 0, CUDA_ERROR_INVALID_VALUE, "unknown flags");
    });
}

STANDIN_API CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
    return call_without_context(__func__, [&] {
        announce_use(card_of(dev));
        require(!driver.device_lost, CUDA_ERROR_UNKNOWN, "");
        auto& context = driver.primary_contexts[dev];
        if (!context) context = std::make_unique<CUctx_st>();
        context->architecture = card_of(dev).architecture;
        ++context->users;
        *pctx = context.get();
    });
}

STANDIN_API CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    return call_without_context(__func__, [&] {
        require(driver.primary_contexts.contains(dev), CUDA_ERROR_INVALID_CONTEXT, "the context was not retained");
        if (--driver.primary_contexts[dev]->users == 0) driver.primary_contexts.erase(dev);
    });
}

STANDIN_API CUresult cuCtxSetCurrent(CUcontext ctx) {
    return call_without_context(__func__, [&] {
        require(ctx == nullptr || is_live(ctx), CUDA_ERROR_INVALID_CONTEXT, "no such context");
        current_context = ctx;
    });
}

STANDIN_API CUresult cuCtxGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
    return call(__func__, [&](CUctx_st&) {
        *leastPriority = 0;
        *greatestPriority = -1;
    });
}

STANDIN_API CUresult standinCounts(Counts* counts) {
    return call(__func__, [&](CUctx_st& context) { *counts = context.counts; });
}
