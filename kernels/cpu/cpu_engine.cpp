// The order of a step on the CPU. docs/cpu.md describes the design.
#include "kernels/cpu/cpu_engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "kernels/cpu/bonded_terms.h"
#include "kernels/cpu/coulomb_pairs.h"
#include "kernels/cpu/instruction_sets.h"
#include "kernels/cpu/integrator.h"
#include "kernels/cpu/lj_pairs.h"
#include "kernels/cpu/mesh.h"

namespace md::cpu {
namespace {

class CpuEngine final : public Engine {
public:
    CpuEngine(const Topology& topology, const Physics& physics, const Method& method, int threads,
              const Kernels& kernels)
        : physics_(physics),
          method_(method),
          ewald_(plan_ewald<float>(topology, method)),
          dispersion_(dispersion_coefficient(topology, physics)),
          team_(threads),
          particles_(topology, team_),
          context_{topology, physics_, method_, ewald_, kernels, team_, particles_},
          forces_(particles_.slots(), particles_.charged_slots(), team_),
          coulomb_(context_),
          lj_(context_),
          mesh_(context_),
          bonded_(context_),
          integrator_(context_),
          energies_(team_.size()) {}

    std::string description() const override {
        return fmt::format("CPU, {}, {} thread{}", context_.kernels.name, team_.size(), team_.size() == 1 ? "" : "s");
    }

    void load(const State& state) override {
        require_room(state.box, physics_, method_);
        step_ = state.step;
        particles_.load(state);
        integrator_.place_sites();
        lists_due_ = true;
        forces_ready_ = false;
        forces_.clear_total();
    }

    State save() override {
        State state = particles_.save();
        state.step = step_;
        return state;
    }

    Box cell() const override { return particles_.box(); }

    Evaluation evaluate() override {
        update_lists();
        // The second total takes up memory only once it is used, which only a barostat needs.
        if (forces_ready_) {
            forces_.swap_total();
            forces_.clear_total();
        }
        Evaluation result = {compute(1, true), std::vector<Vec3>(context_.topology.size())};
        team_.for_each(context_.topology.size(), [&](int atom) {
            result.forces[atom] = vector_cast<double>(forces_.total()[particles_.slot_of(atom)].xyz());
        });
        if (forces_ready_) {
            forces_.swap_total();
        } else {
            forces_.clear_total();
        }
        move_site_forces(context_.topology, result.forces);
        return result;
    }

    void advance(int steps) override {
        for (int done = 0; done < steps; ++done) {
            update_lists();
            if (!std::exchange(forces_ready_, false)) compute(mesh_weight(), false);
            team_.run([&](int share) { integrator_.move(share, step_, forces_.total()); });
            lists_due_ = ++step_ % method_.list_period == 0;
        }
    }

    // Whichever way the move goes, one of its two evaluations gives the next step its forces.
    double try_scaling(const Vec3& factors) override {
        require_room(particles_.box().scaled(factors), physics_, method_);
        update_lists();
        if (forces_ready_) forces_.clear_total();
        const double before = total(compute(mesh_weight(), true));
        forces_.swap_total();
        forces_.clear_total();
        particles_.scale(factors);
        forces_ready_ = true;
        return total(compute(mesh_weight(), true)) - before;
    }

    void undo_scaling() override {
        particles_.unscale();
        forces_.swap_total();
    }

private:
    struct alignas(128) ShareEnergies {
        Energies terms;
    };

    float mesh_weight() const {
        return step_ % physics_.slow_period == 0 ? static_cast<float>(physics_.slow_period) : 0;
    }

    void update_lists() {
        if (!lists_due_) return;
        particles_.wrap_molecules();
        integrator_.place_sites();
        particles_.sort(coulomb_.column_width());
        coulomb_.search();
        lj_.search();
        integrator_.order_waters();
        team_.run([&](int share) {
            Footprint* footprint = share == 0 ? nullptr : &forces_.footprint(share);
            if (footprint != nullptr) footprint->reset(particles_.slots());
            coulomb_.prepare(share, footprint);
            lj_.prepare(share, footprint);
            bonded_.prepare(share, footprint);
            integrator_.prepare(share);
        });
        lists_due_ = false;
    }

    // Adds all forces to the total. The energies are complete only if asked for.
    Energies compute(float mesh_weight, bool energy) {
        const bool with_mesh = mesh_weight != 0 || energy;
        mesh_.follow_cell();
        team_.run([&](int share) {
            energies_[share].terms = {};
            lj_.refresh(share);
            if (with_mesh) mesh_.spread(share);
        });
        if (with_mesh) {
            team_.run([&](int share) { mesh_.transform(share); });
            team_.run([&](int share) { energies_[share].terms[kCoulomb] += mesh_.convolve(share, energy); });
        }
        team_.run([&](int share) {
            Energies& terms = energies_[share].terms;
            Quad* force = forces_.of_share(share);
            terms[kLj] += lj_.add_forces(share, force, energy);
            terms[kCoulomb] += coulomb_.add_forces(share, force, energy);
            bonded_.add_forces(share, step_, force, terms);
            if (with_mesh) mesh_.transform_back(share);
        });
        team_.run([&](int share) {
            forces_.sum(share);
            if (mesh_weight != 0) mesh_.add_forces(forces_.charged_part(share), mesh_weight, forces_.total());
        });
        return energy ? sum_energies() : Energies{};
    }

    Energies sum_energies() const {
        Energies sum{};
        sum[kCoulomb] = ewald_.constant_energy(particles_.box().volume());
        sum[kDispersionCorrection] = dispersion_ / particles_.box().volume();
        for (const ShareEnergies& share : energies_) std::ranges::transform(sum, share.terms, sum.begin(), std::plus());
        return sum;
    }

    Physics physics_;
    Method method_;
    EwaldPlan<float> ewald_;
    double dispersion_;
    Team team_;
    Particles particles_;
    Context context_;
    Forces forces_;
    CoulombPairs coulomb_;
    LjPairs lj_;
    Mesh mesh_;
    BondedTerms bonded_;
    Integrator integrator_;
    std::vector<ShareEnergies> energies_;

    std::int64_t step_ = 0;
    bool lists_due_ = true;
    bool forces_ready_ = false;  // otherwise the total is zero
};

}  // namespace
}  // namespace md::cpu

std::unique_ptr<md::Engine> md::make_cpu_engine(const Topology& topology, const Physics& physics, const Method& method,
                                                int threads, const cpu::Kernels* kernels) {
    return std::make_unique<cpu::CpuEngine>(topology, physics, method, threads,
                                            kernels != nullptr ? *kernels : cpu::best_kernels());
}
