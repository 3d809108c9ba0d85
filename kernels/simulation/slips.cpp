#include "kernels/simulation/slips.h"

#include <fmt/core.h>

#include "kernels/simulation/outcomes.h"

namespace md {

void Slips::forgive(const Engine& engine, const std::string& when, const std::string& cause) {
    // Hardware that slips more often than this will also slip in ways too small to notice.
    constexpr int kMostForgiven = 4;
    if (++forgiven_ > kMostForgiven) {
        throw WrongResults(fmt::format("the {} computes wrongly: {} passing faults in one run ({}); by {}, {}",
                                       hardware_.is_gpu() ? "card" : "processor", forgiven_, engine.description(), when,
                                       cause));
    }
    report_.note(fmt::format("The fault did not return, so the hardware slipped. Carrying on from {}", when));
}

}  // namespace md
