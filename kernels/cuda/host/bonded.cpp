#include "kernels/cuda/host/bonded.h"

#include <algorithm>
#include <cmath>

#include "kernels/engine/terms.h"

namespace md::cuda {
namespace {

template <int N>
HarmonicTerm<N> harmonic_term(const Harmonic<N>& source) {
    HarmonicTerm<N> term{{}, static_cast<float>(source.k), static_cast<float>(source.rest)};
    std::ranges::copy(source.atoms, term.atoms);
    return term;
}

TorsionTerm torsion_term(const TorsionSeries& source) {
    TorsionTerm term{{}, source.harmonics, {}};
    std::ranges::copy(source.atoms, term.atoms);
    std::ranges::copy(source.coefficients, term.coefficients);
    return term;
}

ScaledPairTerm scaled_pair_term(const ScaledPair& source) {
    return {{source.atoms[0], source.atoms[1]},
            static_cast<float>(kCoulombConstant * source.charge_product),
            static_cast<float>(source.c6),
            static_cast<float>(source.c12)};
}

// For each atom, the number of its water or -1.
std::vector<int> water_numbers(const Topology& topology) {
    std::vector<int> numbers(topology.size(), -1);
    int number = 0;
    for (const auto& [atoms, site] : topology.waters.molecules) {
        for (const int atom : atoms) numbers[atom] = number;
        if (site >= 0) numbers[site] = number;
        ++number;
    }
    return numbers;
}

}  // namespace

template <class Source, class Convert>
auto Bonded::upload(const char* name, const std::vector<Source>& sources, Convert convert) {
    using Item = std::invoke_result_t<Convert, const Source&>;
    std::vector<Item> terms;
    terms.reserve(sources.size());
    for (const Source& source : sources) terms.push_back(convert(source));
    return Terms<Item>{tables_.add(name, terms), static_cast<int>(terms.size())};
}

Bonded::Bonded(const Gpu& gpu, const Topology& topology, int max_step_count)
    : topology_(topology),
      tables_(gpu),
      force_constants_(gpu, "restraints' force constants", topology.schedules.size() * max_step_count) {
    bonded_.bonds = upload("bonds", topology.bonds, harmonic_term<2>);
    bonded_.urey_bradleys = upload("Urey-Bradley terms", topology.urey_bradleys, harmonic_term<2>);
    bonded_.angles = upload("angles", topology.angles, harmonic_term<3>);
    bonded_.harmonic_impropers = upload("harmonic impropers", topology.harmonic_impropers, harmonic_term<4>);
    bonded_.propers = upload("torsions", merge_torsions(topology.proper_torsions), torsion_term);
    bonded_.impropers = upload("improper torsions", merge_torsions(topology.improper_torsions), torsion_term);
    bonded_.scaled_pairs = upload("1-4 pairs", topology.scaled_pairs, scaled_pair_term);
    upload_maps();
    upload_excluded_pairs();
    upload_restraints();
}

void Bonded::upload_maps() {
    std::vector<const float*> patches;
    for (const CorrectionMap& map : topology_.maps) {
        const std::vector<double> exact = bicubic_patches(map);
        patches.push_back(tables_.add("correction maps", std::vector<float>(exact.begin(), exact.end())));
    }
    bonded_.maps = upload("mapped torsions", topology_.mapped_torsions, [&](const MappedTorsions& source) {
        MapTerm term{{}, topology_.maps[source.map].size, patches[source.map]};
        std::ranges::copy(source.atoms, term.atoms);
        return term;
    });
}

// Those within waters come last.
void Bonded::upload_excluded_pairs() {
    using Pair = std::array<int, 2>;
    const auto charges = [&](const Pair& pair) { return topology_.charges[pair[0]] * topology_.charges[pair[1]]; };
    const std::vector<int> water = water_numbers(topology_);
    std::vector<Pair> pairs = topology_.exclusions;
    std::erase_if(pairs, [&](const Pair& pair) { return charges(pair) == 0; });
    const auto within_water = [&](const Pair& pair) { return water[pair[0]] >= 0 && water[pair[0]] == water[pair[1]]; };
    std::vector<Pair> last;
    std::ranges::copy_if(pairs, std::back_inserter(last), within_water);
    std::erase_if(pairs, within_water);
    excluded_outside_waters_ = static_cast<int>(pairs.size());
    pairs.insert(pairs.end(), last.begin(), last.end());
    bonded_.excluded_pairs = upload("excluded pairs", pairs, [&](const Pair& pair) {
        return ExcludedPairTerm{{pair[0], pair[1]}, static_cast<float>(kCoulombConstant * charges(pair))};
    });
}

void Bonded::upload_restraints() {
    std::vector<RestraintMember> members;
    std::vector<RestraintTerm> terms;
    for (const bool is_split : {true, false}) {
        for (const Restraint& source : topology_.restraints) {
            // Each part reads its own members and every part's sum, so the square root balances the two.
            constexpr int kMinPartSize = 4 * kWarpSize;
            const int size = static_cast<int>(source.members.size());
            const int part_size = std::max(kMinPartSize, static_cast<int>(std::sqrt(size)));
            if ((size > part_size) != is_split) continue;
            const int first_member = static_cast<int>(members.size());
            const int first_part = static_cast<int>(terms.size());
            for (const auto& [atom, weight] : source.members) members.push_back({atom, static_cast<float>(weight)});
            for (int first = 0; first < size; first += part_size) {
                terms.push_back({first_member + first, first_member + std::min(first + part_size, size),
                                 source.schedule, first_part, divide_rounding_up(size, part_size),
                                 vector_cast<float>(source.centre), vector_cast<float>(source.half_width),
                                 vector_cast<float>(source.axes)});
            }
        }
        if (is_split) bonded_.restraints.split_count = static_cast<int>(terms.size());
    }
    Restraints& restraints = bonded_.restraints;
    restraints.terms = tables_.add("restraints", terms);
    restraints.count = static_cast<int>(terms.size());
    restraints.members = tables_.add("restrained atoms", members);
    restraints.partial_sums = tables_.add_zeros<Vector<float>>("restrained groups' centers", restraints.split_count);
}

void Bonded::schedule(std::int64_t first_step, int steps) {
    std::vector<float> constants;
    for (std::int64_t step = first_step; step < first_step + steps; ++step) {
        for (const Schedule& schedule : topology_.schedules) {
            constants.push_back(static_cast<float>(force_constant_at(schedule, step)));
        }
    }
    if (std::ranges::mismatch(constants, scheduled_).in1 == constants.end()) return;
    force_constants_.upload(constants);
    scheduled_ = std::move(constants);
}

BondedTerms Bonded::get_terms(bool includes_water_exclusions, int step_offset) const {
    BondedTerms terms = bonded_;
    if (!includes_water_exclusions) terms.excluded_pairs.count = excluded_outside_waters_;
    terms.restraints.force_constants = force_constants_.data() + step_offset * topology_.schedules.size();
    return terms;
}

}  // namespace md::cuda
