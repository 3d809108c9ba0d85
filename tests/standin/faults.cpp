#include "tests/standin/faults.h"

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <limits>

namespace standin {

Faults::Faults() {
    if (const char* marker = std::getenv("STANDIN_FAULT_ONCE")) marker_ = marker;
    const char* request = std::getenv("STANDIN_FAULT");
    if (request == nullptr) return;
    const std::string text = request;
    const std::size_t at = text.find('@');
    kind_ = text.substr(0, at);
    lasting_ = text.ends_with('+');
    if (at != std::string::npos) first_ = std::strtol(request + at + 1, nullptr, 10);
}

bool Faults::strikes(std::string_view kind) {
    if (kind != kind_) return false;
    ++chances_;
    if (lasting_ ? chances_ < first_ : chances_ != first_) return false;
    if (!marker_.empty()) {
        std::FILE* created = std::fopen(marker_.c_str(), "wx");
        if (created == nullptr) return false;
        std::fclose(created);
    }
    return true;
}

void corrupt_potential(Faults& faults, std::span<float> potential) {
    if (faults.strikes("nan")) potential[potential.size() / 2] = std::numeric_limits<float>::quiet_NaN();
    if (faults.strikes("huge")) {
        // Flipping one chosen bit would shrink some values, and so inject nothing.
        float& victim = potential[potential.size() / 2];
        victim = std::bit_cast<float>((std::bit_cast<unsigned>(victim) | 0x7E000000U) & ~(1U << 23));
    }
    if (faults.strikes("wrong")) {
        for (float& value : potential) value *= 1.5F;
    }
}

}  // namespace standin
