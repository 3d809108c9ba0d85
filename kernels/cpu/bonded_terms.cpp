#include "kernels/cpu/bonded_terms.h"

#include <algorithm>
#include <ranges>

#include "kernels/engine/terms.h"

namespace md::cpu {

template <class Items, class Values>
void BondedTerms::add_table(BondedKind kind, Term term, const Items& items, int values, const Values& values_of) {
    if (items.empty()) return;
    tables_.push_back({kind, term, TermTable(context_, static_cast<int>(items[0].atoms.size()), values)});
    const float no_strength = 0;
    tables_.back().terms.fill(static_cast<int>(items.size()), &no_strength, [&](int k, int* atoms, float* out) {
        std::ranges::copy(items[k].atoms, atoms);
        std::ranges::copy(values_of(items[k]), out);
    });
}

// One table for each length of series, so that short ones load no zeros.
void BondedTerms::add_torsions(Term term, const std::vector<Torsion>& torsions) {
    const std::vector<TorsionSeries> all = merge_torsions(torsions);
    std::array<std::vector<const TorsionSeries*>, kMaxPeriodicity + 1> by_length;
    for (const TorsionSeries& series : all) by_length[series.harmonics].push_back(&series);
    for (int harmonics = 0; harmonics <= kMaxPeriodicity; ++harmonics) {
        add_table(BondedKind::kPeriodicTorsion, term,
                  std::views::transform(by_length[harmonics], [](const auto* series) -> auto& { return *series; }),
                  2 * harmonics + 1, [](const TorsionSeries& series) { return series.coefficients; });
    }
}

BondedTerms::BondedTerms(const Context& context) : context_(context) {
    const Topology& topology = context.topology;
    const auto spring = [](const auto& term) { return std::array{term.k, term.rest}; };
    add_table(BondedKind::kBond, kBond, topology.bonds, 2, spring);
    add_table(BondedKind::kBond, kUreyBradley, topology.urey_bradleys, 2, spring);
    add_table(BondedKind::kAngle, kAngle, topology.angles, 2, spring);
    add_table(BondedKind::kHarmonicTorsion, kHarmonicImproper, topology.harmonic_impropers, 2, spring);
    add_torsions(kProperTorsion, topology.proper_torsions);
    add_torsions(kImproperTorsion, topology.improper_torsions);
    add_table(BondedKind::kScaledPair, kLj14, topology.scaled_pairs, 3, [](const ScaledPair& pair) {
        return std::array{kCoulombConstant * pair.charge_product, pair.c6, pair.c12};
    });
    for (const CorrectionMap& map : topology.maps) {
        const std::vector<double> patches = bicubic_patches(map);
        patches_.emplace_back(patches.begin(), patches.end());
    }
}

void BondedTerms::prepare(int share, Footprint* footprint) {
    for (Table& table : tables_) table.terms.find_slots(share, footprint);
    if (footprint == nullptr) return;
    for (const MappedTorsions& term : part_of(context_.topology.mapped_torsions, share)) {
        for (const int atom : term.atoms) footprint->mark(context_.particles.slot_of(atom));
    }
    for (const Restraint& restraint : part_of(context_.topology.restraints, share)) {
        for (const auto& member : restraint.members) footprint->mark(context_.particles.slot_of(member.atom));
    }
}

double BondedTerms::add_map_forces(int share, Quad* force) const {
    const Particles& particles = context_.particles;
    double energy = 0;
    for (const auto& [atoms, map] : part_of(context_.topology.mapped_torsions, share)) {
        Vector<float> x[8], f[8];
        for (int k = 0; k < 8; ++k) x[k] = particles.position()[particles.slot_of(atoms[k])].xyz();
        energy += correction_map(x, patches_[map].data(), context_.topology.maps[map].size, f);
        for (int k = 0; k < 8; ++k) {
            Quad& total = force[particles.slot_of(atoms[k])];
            total.set(total.xyz() + f[k]);
        }
    }
    return energy;
}

double BondedTerms::add_restraint_forces(int share, std::int64_t step, Quad* force) const {
    const Particles& particles = context_.particles;
    double energy = 0;
    double k = 0;
    int schedule = -1;
    for (const Restraint& restraint : part_of(context_.topology.restraints, share)) {
        if (restraint.schedule != schedule) {
            schedule = restraint.schedule;
            k = force_constant_at(context_.topology.schedules[schedule], step);
        }
        if (k == 0) continue;
        Vec3 offset = -restraint.centre;
        for (const auto& [atom, weight] : restraint.members) offset += particles.unwrapped(atom) * weight;
        Vec3 pull{};
        energy += flat_bottom_restraint(offset, restraint.half_width, restraint.axes, k, pull);
        for (const auto& [atom, weight] : restraint.members) {
            Quad& total = force[particles.slot_of(atom)];
            total.set(total.xyz() + vector_cast<float>(pull * weight));
        }
    }
    return energy;
}

void BondedTerms::add_forces(int share, std::int64_t step, Quad* force, Energies& energies) const {
    for (const auto& [kind, term, terms] : tables_) {
        const BondedEnergy energy = context_.kernels.bonded(kind, terms.rows(share), terms.values_per_term(),
                                                            context_.particles.position(), force);
        energies[term] += energy.main;
        energies[kCoulomb14] += energy.coulomb;
    }
    energies[kCmap] += add_map_forces(share, force);
    energies[kRestraint] += add_restraint_forces(share, step, force);
}

}  // namespace md::cpu
