// Bonded terms and restraints.
#pragma once

#include <vector>

#include "kernels/cpu/term_table.h"

namespace md::cpu {

class BondedTerms {
public:
    explicit BondedTerms(const Context& context);

    // After each sort.
    void prepare(int share, Footprint* footprint);
    void add_forces(int share, std::int64_t step, Quad* force, Energies& energies) const;

private:
    struct Table {
        BondedKind kind;
        Term term;
        TermTable terms;
    };

    template <class Items, class Values>
    void add_table(BondedKind kind, Term term, const Items& items, int values, const Values& values_of);
    void add_torsions(Term term, const std::vector<Torsion>& torsions);

    // Too few to be worth vectors.
    double add_map_forces(int share, Quad* force) const;
    double add_restraint_forces(int share, std::int64_t step, Quad* force) const;

    template <class Item>
    std::span<const Item> part_of(const std::vector<Item>& items, int share) const {
        const Range range = context_.team.part(static_cast<int>(items.size()), share);
        return std::span(items).subspan(range.begin, range.size());
    }

    const Context& context_;
    std::vector<Table> tables_;
    std::vector<std::vector<float>> patches_;
};

}  // namespace md::cpu
