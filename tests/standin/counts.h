#pragma once

#include <cstddef>

namespace standin {

// What the current context has been asked to do. Tests get it from the extra entry point `int standinCounts(Counts*)`.
struct Counts {
    long kernels = 0;          // that ran, directly or in a graph
    long transforms = 0;       // by cuFFT, likewise
    long submissions = 0;      // launches, copies and graph launches that the host issued outside a capture
    long waits = 0;            // calls that block the host
    long float_additions = 0;  // atomic ones, which in slotmd all go to the mesh
    long last_graph_node_count = 0;
    long downloaded_bytes = 0;
    std::size_t device_bytes = 0;
};

}  // namespace standin
