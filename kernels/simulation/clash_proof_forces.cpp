#include "kernels/simulation/clash_proof_forces.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/simulation/outcomes.h"
#include "kernels/system/errors.h"

namespace md {
namespace {

// kJ/mol/nm. It is well under what `absurdity` objects to, so that rounding near that limit never blames a card.
constexpr double kClash = 1e5;

struct Attempt {
    Evaluation evaluation;
    std::optional<std::string> fault;
};

Attempt attempt_on(Engine& card, const State& state) {
    try {
        Attempt attempt = {evaluate_on(card, state), {}};
        attempt.fault = absurdity(attempt.evaluation);
        return attempt;
    } catch (const Unstable& error) {
        return {{}, error.what()};
    }
}

bool has_clash(const Evaluation& evaluation) {
    return absurdity(evaluation) ||
           std::ranges::any_of(evaluation.forces, [](const Vec3& force) { return length(force) > kClash; });
}

}  // namespace

Evaluation ClashProofForces::at(const State& state, std::int64_t iteration) {
    if (!hardware_.is_gpu()) return evaluate_on(engine_, state);
    Attempt first = attempt_on(engine_, state);
    if (!first.fault) return std::move(first.evaluation);

    const std::string when = fmt::format("iteration {} of the minimiser", iteration);
    Attempt second = attempt_on(engine_, state);
    if (!second.fault) {
        report_.note(fmt::format("Fault by {}: {}", when, *first.fault));
        slips_.forgive(engine_, when, *first.fault);
        return std::move(second.evaluation);
    }
    if (!host_) host_ = make_engine(hardware_.host(), input_.topology, input_.physics, method_);
    Evaluation evaluation = evaluate_on(*host_, state);
    if (has_clash(evaluation)) return evaluation;
    throw WrongResults(fmt::format("the card computes wrongly: at {} it disagrees with the CPU, and {} ({})", when,
                                   *second.fault, engine_.description()));
}

}  // namespace md
