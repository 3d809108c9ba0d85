#include "kernels/reference/reference_engine.h"

#include "kernels/physics/integrator.h"
#include "kernels/physics/noise.h"
#include "kernels/reference/force_field.h"
#include "kernels/reference/rigid_groups.h"

namespace md {
namespace {

// Double precision holds any position well, so molecules are never moved back into the cell.
class ReferenceEngine final : public Engine {
public:
    ReferenceEngine(const Topology& topology, const Physics& physics, const Method& method)
        : topology_(topology),
          physics_(physics),
          method_(method),
          force_field_(topology, physics, method),
          molecules_(find_molecules(topology)) {}

    std::string description() const override { return "reference, double precision"; }

    void load(const State& state) override {
        require_room(state.box, physics_, method_);
        state_ = state;
        place_sites(topology_, state_);
    }

    State save() override { return state_; }
    Box cell() const override { return state_.box; }

    Evaluation evaluate() override { return force_field_.evaluate(state_); }

    void advance(int steps) override {
        for (int done = 0; done < steps; ++done) {
            const int mesh_weight = state_.step % physics_.slow_period == 0 ? physics_.slow_period : 0;
            move_atoms(force_field_.evaluate(state_, mesh_weight).forces);
            place_sites(topology_, state_);
            ++state_.step;
        }
    }

    double try_scaling(const Vec3& factors) override {
        require_room(state_.box.scaled(factors), physics_, method_);
        const double before = total(evaluate().energies);
        const Vec3 pivot = scaling_pivot(topology_);
        unscaled_ = state_;
        state_.box = state_.box.scaled(factors);
        for (int molecule = 0; molecule < molecules_.size(); ++molecule) {
            const auto atoms = molecules_[molecule];
            Vec3 mean = -pivot;
            for (const int atom : atoms) mean += state_.positions[atom] * (1 / static_cast<double>(atoms.size()));
            for (const int atom : atoms) state_.positions[atom] += scale_axes(mean, factors) - mean;
        }
        place_sites(topology_, state_);
        return total(evaluate().energies) - before;
    }

    void undo_scaling() override { state_ = unscaled_; }

private:
    void move_atoms(const std::vector<Vec3>& forces) {
        const auto factors = step_factors<double>(physics_.timestep, physics_.friction, physics_.temperature);
        for_each_rigid_group(topology_, [&]<std::size_t N>(const auto& group, const std::array<int, N>& atoms) {
            Vec3 noise[N];
            for (std::size_t k = 0; k < N; ++k) {
                noise[k] =
                    normal_noise<double, std::uint32_t>(physics_.seed, NoiseUse::kThermostat, state_.step, atoms[k]);
            }
            Gathered x(state_.positions, atoms);
            Gathered v(state_.velocities, atoms);
            langevin_step(group, factors, Gathered(forces, atoms).values, noise, x.values, v.values);
            x.put_back(state_.positions, atoms);
            v.put_back(state_.velocities, atoms);
        });
    }

    const Topology& topology_;
    Physics physics_;
    Method method_;
    ReferenceForceField force_field_;
    IndexLists molecules_;
    State state_, unscaled_;
};

}  // namespace

std::unique_ptr<Engine> make_reference_engine(const Topology& topology, const Physics& physics, const Method& method) {
    return std::make_unique<ReferenceEngine>(topology, physics, method);
}

}  // namespace md
