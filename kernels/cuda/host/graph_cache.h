#pragma once

#include <array>
#include <map>

#include "kernels/cuda/host/gpu.h"

namespace md::cuda {

// Work that is submitted a second time becomes a graph. The first time goes straight to the streams: a short run
// then starts at once, and cuFFT has loaded its kernels before it is captured.
class GraphCache {
public:
    // Two pieces of work with one key launch the same kernels with the same arguments.
    using Key = std::array<int, 4>;

    explicit GraphCache(const Gpu& gpu) : gpu_(gpu) {}

    void submit(const Key& key, const std::function<void()>& enqueue) {
        if (graphs_.size() > kMaxGraphCount) clear();
        const auto [entry, is_new] = graphs_.try_emplace(key);
        if (is_new) return enqueue();
        if (!entry->second) entry->second = gpu_.capture(enqueue);
        gpu_.launch(entry->second);
    }

    void clear() { graphs_.clear(); }

private:
    static constexpr std::size_t kMaxGraphCount = 512;

    const Gpu& gpu_;
    std::map<Key, Graph> graphs_;
};

}  // namespace md::cuda
