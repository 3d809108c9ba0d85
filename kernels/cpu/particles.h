// The atoms, kept in slots that follow their places in space, so that each thread works on one slab of the cell.
// Triplets come first, three slots each; then two empty triplets that fill up lists; then the loose atoms.
#pragma once

#include <vector>

#include "kernels/cpu/buffer.h"
#include "kernels/cpu/grid.h"
#include "kernels/cpu/triplets.h"

namespace md::cpu {

class Particles {
public:
    Particles(const Topology& topology, Team& team);

    void load(const State& state);
    State save() const;

    // Moves stray molecules back to the cell.
    void wrap_molecules();
    // Puts the slots in order. The result depends on the state alone.
    void sort(float column_width);

    // Scales the cell and each molecule's mean position. `unscale` undoes it, if no sort came between.
    void scale(const Vec3& factors);
    void unscale();

    const Box& box() const { return box_; }
    const Cell<float>& cell() const { return cell_; }
    const Triplets& triplets() const { return triplets_; }
    // The triplets' bounding spheres at the last sort. The k-th in order starts at slot 3 k.
    const SphereIndex& spheres() const { return spheres_; }

    int slots() const { return slots_; }
    int charged_slots() const { return 3 * triplets_.size(); }
    int filler_slot(int which) const { return charged_slots() + 3 * which; }
    int slot_of(int atom) const { return slot_of_[atom]; }
    int slot_of_triplet(int triplet) const { return slot_of_[triplets_.sites[triplet][0]]; }
    const int* atom_in_slot() const { return atom_in_slot_.data(); }

    Quad* position() const { return position_.data(); }
    Quad* velocity() const { return velocity_.data(); }
    Vec3 unwrapped(int atom) const;

private:
    void set_box(const Box& box);
    void assign_slots(const std::vector<int>& triplet_order, const std::vector<int>& loose_order);
    Quad bounding_sphere(int triplet) const;

    const Topology& topology_;
    Team& team_;
    Triplets triplets_;
    IndexLists molecules_;
    Vec3 pivot_;
    int slots_;

    Box box_{}, unscaled_box_{};
    Cell<float> cell_{};
    Vector<float> inverse_diagonal_{};
    Buffer<Quad> position_, velocity_, spare_;
    std::vector<Vector<int>> images_;
    std::vector<int> slot_of_, atom_in_slot_;  // an empty slot holds atom -1

    std::vector<Quad> points_;
    SphereIndex spheres_;
    ColumnSort loose_sort_;
};

}  // namespace md::cpu
