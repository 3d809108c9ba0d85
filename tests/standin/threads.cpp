#include "tests/standin/threads.h"

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <numeric>
#include <utility>
#include <vector>

namespace standin {

Coordinates current;
long float_additions = 0;

namespace {

namespace context = boost::context;

constexpr unsigned kWarpSize = 32;
constexpr unsigned kMaxThreads = 1024;
constexpr std::size_t kStackBytes = std::size_t{128} << 10;

// A fiber that runs one thread after another, and keeps a thread for as long as that waits at a barrier.
struct Worker {
    context::fiber fiber;
};

// A thread that can run. One that has not started has no worker.
struct Turn {
    Worker* worker;
    unsigned thread;
};

template <unsigned Capacity>
struct Barrier {
    std::array<Turn, Capacity> waiting;
    unsigned arrived = 0;
    int line = 0;
};

struct Warp : Barrier<kWarpSize> {
    // Two sets, since a lane may reach the next meeting before the others have read this one's values.
    std::array<std::array<std::uint32_t, kWarpSize>, 2> values;
    unsigned meetings = 0;
};

class Scheduler {
public:
    std::string run_block(const std::vector<unsigned>& order, const std::function<void()>& kernel) {
        kernel_ = &kernel;
        for (const unsigned thread : order) ready_[ready_count_++] = {nullptr, thread};
        unfinished_ = order.size();
        running_ = &host_;
        yield();
        if (unfinished_ != 0) abandon_block();
        return std::exchange(broken_rule_, {});
    }

    const std::uint32_t* meet_warp(unsigned mask, std::uint32_t value, int line) {
        if (mask != ~0U) broken_rule_ = "a warp operation on part of a warp, which is not modelled";
        Warp& warp = warps_[current.thread.x / kWarpSize];
        auto& values = warp.values[warp.meetings % 2];
        values[current.thread.x % kWarpSize] = value;
        if (warp.arrived == kWarpSize - 1) ++warp.meetings;
        meet(warp, kWarpSize, line);
        return values.data();
    }

    void meet_block(int line) { meet(block_, current.block_size.x, line); }

private:
    template <unsigned Capacity>
    void meet(Barrier<Capacity>& barrier, unsigned expected, int line) {
        if (barrier.arrived == 0) barrier.line = line;
        if (barrier.line != line) report_divergence(barrier.line, line);
        if (barrier.arrived + 1 < expected) {
            barrier.waiting[barrier.arrived++] = {running_, current.thread.x};
            yield();
            return;
        }
        // The last to arrive goes on first, so each meeting reverses the order of the threads.
        std::copy_n(barrier.waiting.begin(), barrier.arrived, ready_.begin() + ready_count_);
        ready_count_ += std::exchange(barrier.arrived, 0);
    }

    void report_divergence(int one, int other) {
        broken_rule_ =
            "threads met at different barriers, on lines " + std::to_string(one) + " and " + std::to_string(other);
    }

    // Hands the processor to the next thread, or back to the host when none can run.
    void yield() {
        Worker* next = &host_;
        if (ready_count_ != 0) {
            const Turn turn = ready_[--ready_count_];
            current.thread.x = turn.thread;
            next = turn.worker != nullptr ? turn.worker : idle_worker();
        }
        if (next == running_) return;
        previous_ = std::exchange(running_, next);
        context::fiber from = std::move(next->fiber).resume();
        previous_->fiber = std::move(from);
    }

    Worker* idle_worker() {
        if (idle_.empty()) return new_worker();
        Worker* worker = idle_.back();
        idle_.pop_back();
        return worker;
    }

    // Workers are never destroyed: that would unwind their stacks through the kernels' code.
    Worker* new_worker() {
        // Stacks of one size would all start in the same few cache sets.
        const std::size_t stagger = workers_.size() % 16 * 256;
        workers_.push_back(new Worker);
        workers_.back()->fiber = context::fiber(std::allocator_arg, context::protected_fixedsize_stack(kStackBytes),
                                                [this, stagger](context::fiber&& from) -> context::fiber {
                                                    previous_->fiber = std::move(from);
                                                    static_cast<volatile char*>(__builtin_alloca(stagger + 1))[0] = 0;
                                                    work();
                                                });
        return workers_.back();
    }

    [[noreturn]] void work() {
        for (;;) {
            (*kernel_)();
            --unfinished_;
            idle_.push_back(running_);
            yield();
        }
    }

    void abandon_block() {
        int line = block_.line;
        for (Warp& warp : warps_) {
            if (std::exchange(warp.arrived, 0) != 0) line = warp.line;
        }
        block_.arrived = 0;
        broken_rule_ = "some threads never reached the barrier on line " + std::to_string(line);
    }

    const std::function<void()>* kernel_ = nullptr;
    std::array<Turn, kMaxThreads> ready_{};
    unsigned ready_count_ = 0;
    std::size_t unfinished_ = 0;
    std::array<Warp, kMaxThreads / kWarpSize> warps_{};
    Barrier<kMaxThreads> block_{};
    Worker host_;
    Worker* running_ = nullptr;
    Worker* previous_ = nullptr;
    std::vector<Worker*> workers_, idle_;
    std::string broken_rule_;
};

Scheduler& scheduler = *new Scheduler;

// Keeps each warp's lanes together.
std::vector<unsigned> shuffled_threads(unsigned threads, std::mt19937& random) {
    std::vector<unsigned> warps((threads + kWarpSize - 1) / kWarpSize);
    std::iota(warps.begin(), warps.end(), 0);
    std::ranges::shuffle(warps, random);
    std::vector<unsigned> order;
    order.reserve(threads);
    for (const unsigned warp : warps) {
        const unsigned odd_stride = random() | 1;
        const unsigned start = random();
        for (unsigned lane = 0; lane < kWarpSize; ++lane) {
            const unsigned thread = warp * kWarpSize + (start + lane * odd_stride) % kWarpSize;
            if (thread < threads) order.push_back(thread);
        }
    }
    return order;
}

}  // namespace

std::string run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes, const std::function<void()>& kernel,
                     std::mt19937& random) {
    std::vector<unsigned> order(blocks);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    float_additions = 0;
    current.grid_size.x = blocks;
    current.block_size.x = threads;
    std::vector<std::byte> shared_memory(shared_bytes);
    current.dynamic_shared_memory = shared_memory.data();
    for (const unsigned block : order) {
        std::ranges::fill(shared_memory, std::byte{0xFF});  // as floats, NaN
        current.block.x = block;
        std::string broken_rule = scheduler.run_block(shuffled_threads(threads, random), kernel);
        if (!broken_rule.empty()) return broken_rule;
    }
    return {};
}

const std::uint32_t* meet_warp(unsigned mask, std::uint32_t value, int line) {
    return scheduler.meet_warp(mask, value, line);
}

void meet_block(int line) { scheduler.meet_block(line); }

}  // namespace standin
