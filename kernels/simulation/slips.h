#pragma once

#include <string>

#include "kernels/simulation/hardware.h"
#include "kernels/simulation/report.h"

namespace md {

// Counts a run's passing faults: those that were gone when the work was done again.
class Slips {
public:
    Slips(const Hardware& hardware, Report& report) : hardware_(hardware), report_(report) {}

    // Logs one, or throws WrongResults if it is one too many. `when` is such as "step 20".
    void forgive(const Engine& engine, const std::string& when, const std::string& cause);

private:
    Hardware hardware_;
    Report& report_;
    int forgiven_ = 0;
};

}  // namespace md
