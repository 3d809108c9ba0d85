#pragma once

#include <memory>

#include "kernels/simulation/health.h"
#include "kernels/simulation/slips.h"

namespace md {

// The minimiser's forces. Where atoms clash they can be past a GPU's range, and those iterations are the CPU's.
// Where the CPU sees no clash, an absurd answer is the card's fault.
class ClashProofForces {
public:
    ClashProofForces(Engine& engine, const Hardware& hardware, const Input& input, const Method& method, Report& report,
                     Slips& slips)
        : engine_(engine), hardware_(hardware), input_(input), method_(method), report_(report), slips_(slips) {}

    // Throws WrongResults if a fault lasts.
    Evaluation at(const State& state, std::int64_t iteration);

private:
    Engine& engine_;
    const Hardware& hardware_;
    const Input& input_;
    const Method& method_;
    Report& report_;
    Slips& slips_;
    std::unique_ptr<Engine> host_;
};

}  // namespace md
