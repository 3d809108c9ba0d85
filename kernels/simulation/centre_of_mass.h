// The motion of the system as a whole.
#pragma once

#include "kernels/system/state.h"
#include "kernels/system/topology.h"

namespace md {

Vec3 centre_velocity(const Topology& topology, const State& state);
void remove_momentum(const Topology& topology, State& state);

// OpenMM's CMMotionRemover. With no outside force, and one friction for all atoms, the centre of mass moves
// independently of all else. So taking its motion out of the outputs is the same as taking it out of every step.
class HeldCentre {
public:
    HeldCentre(const Topology& topology, const State& start);

    // Brings the centre to rest, where it started in the cell.
    void apply(State& state) const;

private:
    const Topology& topology_;
    Vec3 fractions_;  // of the cell's edges, so that it follows a barostat
};

}  // namespace md
