#include <cmath>

#include "kernels/simulation/health.h"
#include "kernels/simulation/motion.h"
#include "kernels/system/errors.h"
#include "tests/kernels/engines/engines.h"

using namespace md;

namespace {

// A short list period brings several rebuilds within a few steps.
Subject quick_subject(Backend backend, Input input = thin_sample({.box = small_dodecahedron(), .four_point = true})) {
    Subject subject(backend, std::move(input));
    subject.method.list_period = 4;
    return subject;
}

}  // namespace

ENGINE_TEST("a short trajectory follows the reference's, noise and all") {
    Input input = thin_sample({.box = small_octahedron(), .four_point = GENERATE(false, true)});
    input.physics.slow_period = input.topology.waters.site_weight > 0 ? 1 : 3;
    input.physics.seed = 0x123456789abcdef0;
    input.state.step = (std::int64_t{1} << 32) - 5;
    const Subject subject = quick_subject(backend, std::move(input));
    const auto engine = subject.engine();
    const auto reference = subject.reference();
    engine->advance(11);
    reference->advance(11);
    const State found = engine->save();
    const State expected = reference->save();
    CHECK(found.step == subject.input.state.step + 11);
    CHECK(largest_gap(found, subject.input.state) > 0.02);
    CHECK(largest_gap(found, expected) < 2e-5);
    double velocity_gap = 0;
    for (std::size_t atom = 0; atom < found.velocities.size(); ++atom) {
        velocity_gap = std::max(velocity_gap, length(found.velocities[atom] - expected.velocities[atom]));
    }
    CHECK(velocity_gap < 5e-3);
    CHECK(constraint_error(subject.input.topology, found) < 2e-5);
    subject.check_against_reference(*engine);
}

ENGINE_TEST("a delayed mesh force comes as one kick of the whole weight") {
    Input input = thin_sample();
    input.physics.friction = 0;
    input.physics.slow_period = 2;
    Subject subject(backend, std::move(input));
    const auto after_one_step = [&](int slow_period, int step) {
        subject.input.physics.slow_period = slow_period;
        subject.input.topology.restraints.clear();
        subject.input.state.step = step;
        const auto engine = subject.engine();
        engine->advance(1);
        return engine->save().velocities;
    };
    const auto once = after_one_step(1, 0);
    const auto twice = after_one_step(2, 0);
    const auto never = after_one_step(2, 1);
    // The first ion is free, so its velocity is linear in the force.
    const auto& masses = subject.input.topology.masses;
    const auto ion = std::ranges::find(masses, 23.0) - masses.begin();
    CHECK(length(twice[ion] - never[ion]) > 1e-3);
    CHECK(length((twice[ion] + never[ion]) * 0.5 - once[ion]) < 1e-5);
}

ENGINE_TEST("without friction the energy is conserved") {
    Input input = thin_sample();
    input.physics.friction = 0;
    input.physics.timestep = 0.001;
    input.topology.schedules = {{{{0, 500}}}};
    const Subject subject(backend, std::move(input));
    const auto engine = subject.engine();
    const Observation before = observe(subject.input, engine->save(), engine->evaluate());
    engine->advance(backend == Backend::kCuda ? 30 : 100);
    const Observation after = observe(subject.input, engine->save(), engine->evaluate());
    CHECK(std::abs(after.kinetic - before.kinetic) > 100);
    CHECK(std::abs(after.total_energy() - before.total_energy()) < 0.005 * std::abs(after.kinetic - before.kinetic));
}

ENGINE_TEST("cutting the steps, saving and evaluating change no bit") {
    const Subject subject = quick_subject(backend);
    const auto whole = subject.engine();
    whole->advance(10);
    const auto cut = subject.engine();
    for (const int steps : {1, 0, 3, 2, 4}) {
        cut->save();
        cut->evaluate();
        cut->advance(steps);
    }
    CHECK(same_bits(cut->save(), whole->save()));
}

ENGINE_TEST("a state saved where the lists are rebuilt carries on bit for bit") {
    Subject subject = quick_subject(backend);
    // A steady wind carries molecules out of the cell, and a volume move takes the cell off its first shape.
    for (int atom = 0; atom < subject.input.topology.size(); ++atom) {
        if (subject.input.topology.masses[atom] > 0) subject.input.state.velocities[atom] += {15, -15, 15};
    }
    const auto first = subject.engine();
    first->advance(5);
    first->try_scaling({1.003, 0.999, 1.002});
    first->advance(3);
    const State saved = first->save();

    const auto second = subject.engine();
    second->advance(GENERATE(0, 1));
    second->load(saved);
    for (Engine* engine : {first.get(), second.get()}) {
        engine->try_scaling({0.998, 0.998, 0.998});
        engine->advance(5);
    }
    CHECK(same_bits(second->save(), first->save()));
    CHECK(second->evaluate().energies == first->evaluate().energies);
}

ENGINE_TEST("scaling moves molecules rigidly and gives the rise in energy") {
    const Subject subject = quick_subject(backend, make_sample_system({.box = small_octahedron(), .four_point = true}));
    const auto engine = subject.engine();
    const auto reference = subject.reference();
    engine->advance(2);
    reference->load(engine->save());
    const double before = total(reference->evaluate().energies);

    const Vec3 factors = GENERATE(Vec3{0.99, 0.99, 0.99}, Vec3{1.004, 1, 0.993});
    const double rise = engine->try_scaling(factors);
    // A tenth of kT would bias the volume by a tenth of its fluctuation, if it always had one sign.
    CHECK(rise == Approx(reference->try_scaling(factors)).margin(0.25));
    const State scaled = engine->save();
    CHECK(scaled.box.volume() == Approx(subject.input.state.box.volume() * factors.x * factors.y * factors.z));
    CHECK(largest_gap(scaled, reference->save()) < 2e-6);
    CHECK(constraint_error(subject.input.topology, scaled) < 2e-5);
    reference->load(scaled);
    CHECK(rise == Approx(total(reference->evaluate().energies) - before).margin(0.25));
    subject.check_against_reference(*engine);
}

ENGINE_TEST("scaling does not drag restrained atoms, however far they are from the origin") {
    const auto restraint_work = [&](const Vec3& shift) {
        Input input = make_sample_system({.box = small_octahedron()});
        for (Vec3& position : input.state.positions) position += shift;
        for (Restraint& restraint : input.topology.restraints) restraint.centre += shift;
        const Subject subject = quick_subject(backend, std::move(input));
        const auto engine = subject.engine();
        const double before = engine->evaluate().energies[kRestraint];
        engine->try_scaling({0.995, 0.995, 0.995});
        subject.check_against_reference(*engine);
        return engine->evaluate().energies[kRestraint] - before;
    };
    // The far system slides through its cell by 0.1 nm, the most that the barostat asks for.
    CHECK(restraint_work({12, -10, 12}) == Approx(restraint_work({0, 0, 0})).margin(0.01));
}

ENGINE_TEST("an undone scaling leaves no trace") {
    const Subject subject = quick_subject(backend);
    const auto plain = subject.engine();
    plain->advance(7);
    const auto tried = subject.engine();
    for (const int steps : {2, 2, 3}) {
        tried->try_scaling({1.005, 0.995, 1.002});
        tried->undo_scaling();
        tried->advance(steps);
    }
    CHECK(same_bits(tried->save(), plain->save()));
}

ENGINE_TEST("a cell too small for the cutoff is refused") {
    const Subject subject(backend, thin_sample({.box = {{1.805, 0, 0}, {0, 2, 0}, {0, 0, 2}}}));
    const auto engine = subject.engine();
    CHECK_THROWS_AS(engine->try_scaling({0.99, 1, 1}), Unstable);
    State state = subject.input.state;
    state.box.c.z = GENERATE(1.7, NAN);
    CHECK_THROWS_AS(engine->load(state), Unstable);
}

ENGINE_TEST("a blow-up is noticed, crashes nothing, and leaves the engine usable") {
    const Subject subject = quick_subject(backend, thin_sample());
    const auto engine = subject.engine();
    const int last_oxygen = subject.input.topology.size() - 3;
    std::vector<State> broken(6, subject.input.state);
    broken[0].positions[0].x = NAN;
    broken[1].velocities[last_oxygen].y = NAN;
    broken[2].positions[last_oxygen].z = HUGE_VAL;
    broken[3].velocities[0] = {1e30, -1e12, 1e5};
    broken[4].positions[last_oxygen] = broken[4].positions[0];
    for (Vec3& position : broken[5].positions) position = position * 0.01;
    for (std::size_t k = 0; k < broken.size(); ++k) {
        CAPTURE(k);
        const auto run = [&] {
            engine->load(broken[k]);
            engine->advance(5);
            observe(subject.input, engine->save(), engine->evaluate());
        };
        CHECK_THROWS_AS(run(), Unstable);
    }
    engine->load(subject.input.state);
    engine->advance(2);
    const auto fresh = subject.engine();
    fresh->advance(2);
    CHECK(same_bits(engine->save(), fresh->save()));
}
