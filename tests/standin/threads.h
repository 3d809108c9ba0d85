// Runs a kernel's threads on the CPU, one fiber each. Blocks, warps and lanes take their turns in shuffled orders, and
// a warp runs as far ahead of the others as it may, so that code which leans on an order gives changing results.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>

namespace standin {

struct ThreadIndex {
    unsigned x = 0;  // launches are one-dimensional
};

struct Coordinates {
    ThreadIndex thread, block, block_size, grid_size;
    void* dynamic_shared_memory = nullptr;
};

// Those of the thread that is running. One thread runs at a time, under the driver's lock.
extern Coordinates current;

// Atomic additions of floats since the last launch began.
extern long float_additions;

// Returns the rule that the kernel broke, or nothing.
std::string run_grid(unsigned blocks, unsigned threads, std::size_t shared_bytes, const std::function<void()>& kernel,
                     std::mt19937& random);

// Waits for the whole warp, and returns the value that each of its 32 lanes brought. Older cards need all the lanes
// to meet in one instruction, which `line` stands for.
const std::uint32_t* meet_warp(unsigned mask, std::uint32_t value, int line);

void meet_block(int line);

}  // namespace standin
