#include "kernels/system/molecules.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "kernels/system/errors.h"

namespace md {
namespace {

using Pairs = std::vector<std::array<int, 2>>;

// Calls visit(i, j) for atoms that share a term, often more than once. Chemical bonds come first.
template <class Visit>
void for_each_link(const Topology& topology, const Visit& visit) {
    for (const auto& [i, j] : chemical_bonds(topology)) visit(i, j);
    for (const auto& [i, j] : topology.exclusions) visit(i, j);
    const auto visit_chains = [&](const auto& terms) {
        for (const auto& term : terms) {
            for (std::size_t k = 1; k < term.atoms.size(); ++k) visit(term.atoms[k - 1], term.atoms[k]);
        }
    };
    visit_chains(topology.urey_bradleys);
    visit_chains(topology.angles);
    visit_chains(topology.proper_torsions);
    visit_chains(topology.improper_torsions);
    visit_chains(topology.harmonic_impropers);
    visit_chains(topology.mapped_torsions);
}

// The first links that suffice to hold each molecule together, and so the short ones.
Pairs spanning_links(const Topology& topology) {
    std::vector<int> leader(topology.size());
    std::iota(leader.begin(), leader.end(), 0);
    const auto root_of = [&](int atom) {
        while (leader[atom] != atom) atom = leader[atom] = leader[leader[atom]];
        return atom;
    };
    Pairs links;
    for_each_link(topology, [&](int i, int j) {
        const auto [low, high] = std::minmax({root_of(i), root_of(j)});
        if (low == high) return;
        leader[high] = low;
        links.push_back({i, j});
    });
    return links;
}

// Visits each molecule breadth first from its lowest atom, calling reach(from, to) for each later atom.
template <class Reach>
IndexLists walk_molecules(const Topology& topology, Reach reach) {
    const int atoms = topology.size();
    const IndexLists linked = partners(atoms, spanning_links(topology));
    std::vector<bool> seen(atoms);
    IndexLists molecules;
    molecules.items.reserve(atoms);
    for (int first = 0; first < atoms; ++first) {
        if (seen[first]) continue;
        seen[first] = true;
        molecules.items.push_back(first);
        for (std::size_t next = molecules.starts.back(); next < molecules.items.size(); ++next) {
            const int from = molecules.items[next];
            for (const int to : linked[from]) {
                if (seen[to]) continue;
                seen[to] = true;
                reach(from, to);
                molecules.items.push_back(to);
            }
        }
        std::sort(molecules.items.begin() + molecules.starts.back(), molecules.items.end());
        molecules.starts.push_back(static_cast<int>(molecules.items.size()));
    }
    return molecules;
}

}  // namespace

IndexLists partners(int count, std::span<const std::array<int, 2>> pairs) {
    IndexLists lists;
    lists.starts.assign(count + 1, 0);
    for (const auto& [i, j] : pairs) {
        ++lists.starts[i + 1];
        ++lists.starts[j + 1];
    }
    std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
    lists.items.resize(lists.starts.back());
    std::vector<int> next = lists.starts;
    for (const auto& [i, j] : pairs) {
        lists.items[next[i]++] = j;
        lists.items[next[j]++] = i;
    }
    return lists;
}

Pairs chemical_bonds(const Topology& topology, double longest) {
    Pairs bonds;
    for (const HydrogenStar& star : topology.stars) {
        for (int k = 0; k < star.count; ++k) bonds.push_back({star.centre, star.hydrogens[k]});
    }
    for (const auto& [atoms, site] : topology.waters.molecules) {
        bonds.push_back({atoms[0], atoms[1]});
        bonds.push_back({atoms[0], atoms[2]});
        if (site >= 0) bonds.push_back({atoms[0], site});
    }
    for (const auto& bond : topology.bonds) {
        if (bond.rest <= longest) bonds.push_back(bond.atoms);
    }
    return bonds;
}

IndexLists find_molecules(const Topology& topology) {
    return walk_molecules(topology, [](int, int) {});
}

void make_molecules_whole(const Topology& topology, State& state) {
    const Vec3 inverse_diagonal = state.box.inverse_diagonal();
    const auto gap = [&](int from, int to) {
        return nearest_lattice_vector(state.positions[to] - state.positions[from], state.box, inverse_diagonal);
    };
    walk_molecules(topology, [&](int from, int to) { state.positions[to] -= gap(from, to); });
    for_each_link(topology, [&](int from, int to) {
        if (gap(from, to) != Vec3{0, 0, 0}) {
            throw InputError(fmt::format(
                "atoms {} and {} share a bonded term but lie half a cell apart: the coordinates or the cell do not "
                "belong to this topology, or a molecule is bonded to its own periodic image",
                from + 1, to + 1));
        }
    });
}

}  // namespace md
