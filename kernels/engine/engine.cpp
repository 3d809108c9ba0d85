#include "kernels/engine/engine.h"

#include <algorithm>

namespace md {

void Engine::advance_with_barostat(std::int64_t first_step, int step_count, const Barostat& barostat,
                                   BarostatState& state) {
    const std::int64_t end_step = first_step + step_count;
    for (std::int64_t step = first_step; step < end_step;) {
        if (is_barostat_step(step)) {
            const VolumeMove move = barostat.propose_move(step, state);
            if (!barostat.decide_move(move, try_scaling(move.factors), state)) undo_scaling();
        }
        const std::int64_t steps = std::min(end_step - step, kBarostatPeriod - step % kBarostatPeriod);
        advance(static_cast<int>(steps));
        step += steps;
    }
}

}  // namespace md
