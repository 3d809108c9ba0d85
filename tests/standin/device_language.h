// What nvcc gives a kernel, for the C++ compiler: as much of it as slotmd's kernels use. Include it before them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "tests/standin/threads.h"

#define __device__
#define __forceinline__ inline __attribute__((always_inline))
// One block runs at a time.
#define __shared__ static

inline constexpr const standin::ThreadIndex& threadIdx = standin::current.thread;
inline constexpr const standin::ThreadIndex& blockIdx = standin::current.block;
inline constexpr const standin::ThreadIndex& blockDim = standin::current.block_size;
inline constexpr const standin::ThreadIndex& gridDim = standin::current.grid_size;

inline void* get_dynamic_shared_memory() { return standin::current.dynamic_shared_memory; }

using std::max;
using std::min;

inline void __syncthreads(int line = __builtin_LINE()) { standin::meet_block(line); }

inline void __syncwarp(unsigned mask = ~0U, int line = __builtin_LINE()) { standin::meet_warp(mask, 0, line); }

template <class T>
T __shfl_sync(unsigned mask, T value, unsigned lane, int line = __builtin_LINE()) {
    return std::bit_cast<T>(standin::meet_warp(mask, std::bit_cast<std::uint32_t>(value), line)[lane % 32]);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned flip, int line = __builtin_LINE()) {
    return __shfl_sync(mask, value, threadIdx.x ^ flip, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int line = __builtin_LINE()) {
    const unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane < distance ? lane : lane - distance, line);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
    const std::uint32_t* votes = standin::meet_warp(mask, vote ? 1U << threadIdx.x % 32 : 0, line);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; ++lane) ballot |= votes[lane];
    return ballot;
}

// Threads change only at barriers, so plain operations are atomic. Sums wrap around, as on a card.
template <class T>
T atomicAdd(T* address, T value) {
    const T old = *address;
    __builtin_add_overflow(old, value, address);
    return old;
}

inline float atomicAdd(float* address, float value) {
    ++standin::float_additions;
    return std::exchange(*address, *address + value);
}

template <class T>
T atomicMax(T* address, T value) {
    return std::exchange(*address, std::max(*address, value));
}

template <class T>
T atomicOr(T* address, T value) {
    return std::exchange(*address, *address | value);
}

inline int __popc(unsigned bits) { return std::popcount(bits); }

inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(std::uint64_t{a} * b >> 32); }

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

// A card's conversions saturate. Here what is not a number becomes the lowest value, which code must not count on.
template <class Integer>
Integer saturating_round(float value) {
    using Limits = std::numeric_limits<Integer>;
    if (value >= -static_cast<float>(Limits::min())) return Limits::max();
    return value > static_cast<float>(Limits::min()) ? static_cast<Integer>(std::rint(value)) : Limits::min();
}

inline int __float2int_rn(float value) { return saturating_round<int>(value); }

inline long long __float2ll_rn(float value) { return saturating_round<long long>(value); }
