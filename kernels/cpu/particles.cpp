#include "kernels/cpu/particles.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/system/errors.h"

#include "kernels/engine/terms.h"

namespace md::cpu {
namespace {

Quad quad(const Vec3& v, double w) { return {float(v.x), float(v.y), float(v.z), float(w)}; }

}  // namespace

Particles::Particles(const Topology& topology, Team& team)
    : topology_(topology),
      team_(team),
      triplets_(topology),
      molecules_(find_molecules(topology)),
      pivot_(scaling_pivot(topology)),
      slots_(filler_slot(2) + static_cast<int>(triplets_.loose.size())),
      position_(slots_ + kMostLanes),
      velocity_(slots_ + kMostLanes),
      spare_(slots_ + kMostLanes),
      slot_of_(topology.size()),
      atom_in_slot_(slots_, -1) {
    std::vector<int> in_order(std::max(triplets_.sites.size(), triplets_.loose.size()));
    std::iota(in_order.begin(), in_order.end(), 0);
    assign_slots(in_order, in_order);
    for (int slot = 0; slot < slots_; ++slot) {
        if (atom_in_slot_[slot] >= 0) slot_of_[atom_in_slot_[slot]] = slot;
    }
}

void Particles::set_box(const Box& box) {
    box_ = box;
    cell_ = cell_cast<float>(box);
    inverse_diagonal_ = cell_.inverse_diagonal();
}

void Particles::load(const State& state) {
    set_box(state.box);
    images_ = state.images;
    images_.resize(topology_.size());
    const double charge_scale = std::sqrt(kCoulombConstant);
    const ReciprocalCell<double> reciprocal = reciprocal_of(box_);
    team_.for_each(molecules_.size(), [&](int molecule) {
        // A molecule that is far away comes home before float blurs it.
        const Vec3 fraction = reciprocal.fraction(state.positions[molecules_[molecule][0]]);
        const bool distant = dot(fraction, fraction) > 16 && dot(fraction, fraction) < 1e10;
        const Vector<int> edges = distant ? vector_cast<int>(fraction) : Vector<int>{};
        const Vec3 shift = box_.at(vector_cast<double>(edges));
        for (const int atom : molecules_[molecule]) {
            const double mass = topology_.masses[atom];
            const bool moving = mass > 0 && !state.velocities.empty();
            images_[atom] += edges;
            position_[slot_of_[atom]] = quad(state.positions[atom] - shift, charge_scale * topology_.charges[atom]);
            velocity_[slot_of_[atom]] = quad(moving ? state.velocities[atom] : Vec3{}, mass > 0 ? 1 / mass : 0);
        }
    });
}

State Particles::save() const {
    State state;
    state.box = box_;
    state.images = images_;
    state.positions.resize(topology_.size());
    state.velocities.resize(topology_.size());
    team_.for_each(topology_.size(), [&](int atom) {
        state.positions[atom] = vector_cast<double>(position_[slot_of_[atom]].xyz());
        state.velocities[atom] = vector_cast<double>(velocity_[slot_of_[atom]].xyz());
    });
    return state;
}

Vec3 Particles::unwrapped(int atom) const {
    return vector_cast<double>(position_[slot_of_[atom]].xyz()) + box_.at(vector_cast<double>(images_[atom]));
}

void Particles::wrap_molecules() {
    const ReciprocalCell<float> reciprocal = reciprocal_of(cell_);
    team_.for_each(molecules_.size(), [&](int molecule) {
        const std::span<const int> atoms = molecules_[molecule];
        const Vector<float> fraction = reciprocal.fraction(position_[slot_of_[atoms[0]]].xyz());
        const Vector<float> edges = {edges_strayed(fraction.x), edges_strayed(fraction.y), edges_strayed(fraction.z)};
        if (dot(edges, edges) == 0) return;
        if (dot(edges, edges) > 1e10F) throw Unstable("an atom is absurdly far away");
        const Vec3 shift = box_.at(vector_cast<double>(edges));
        for (const int atom : atoms) {
            Quad& position = position_[slot_of_[atom]];
            position = quad(vector_cast<double>(position.xyz()) - shift, position.w);
            images_[atom] += vector_cast<int>(edges);
        }
    });
}

Quad Particles::bounding_sphere(int triplet) const {
    const std::array<int, 3>& atoms = triplets_.sites[triplet];
    const Quad* sites = &position_[slot_of_[atoms[0]]];
    const Vector<float> x[3] = {sites[0].xyz(), sites[atoms[1] >= 0 ? 1 : 0].xyz(), sites[atoms[2] >= 0 ? 2 : 0].xyz()};
    const Vector<float> centre = (x[0] + x[1] + x[2]) * (1.0F / 3);
    float radius2 = 0;
    for (const Vector<float>& site : x) radius2 = std::max(radius2, dot(site - centre, site - centre));
    if (!(4 * radius2 < cell_.a.x * cell_.a.x))
        throw Unstable("a bond has been torn apart, or an atom's position is not finite");
    const Vector<float> inside = centre - brick_offset(centre, cell_, inverse_diagonal_);
    return {inside.x, inside.y, inside.z, std::sqrt(radius2)};
}

void Particles::assign_slots(const std::vector<int>& triplet_order, const std::vector<int>& loose_order) {
    team_.run([&](int share) {
        const Range triplets = team_.part(triplets_.size(), share);
        for (int k = triplets.begin; k < triplets.end; ++k) {
            std::ranges::copy(triplets_.sites[triplet_order[k]], &atom_in_slot_[3 * k]);
        }
        const Range loose = team_.part(static_cast<int>(triplets_.loose.size()), share);
        for (int k = loose.begin; k < loose.end; ++k) {
            atom_in_slot_[filler_slot(2) + k] = triplets_.loose[loose_order[k]];
        }
    });
}

void Particles::sort(float column_width) {
    points_.resize(triplets_.size());
    team_.for_each(triplets_.size(), [&](int triplet) { points_[triplet] = bounding_sphere(triplet); });
    spheres_.build(team_, points_, cell_, column_width);

    std::vector<Quad> loose(triplets_.loose.size());
    team_.for_each(static_cast<int>(loose.size()), [&](int k) {
        const Vector<float> x = position_[slot_of_[triplets_.loose[k]]].xyz();
        loose[k].set(x - brick_offset(x, cell_, inverse_diagonal_));
    });
    loose_sort_.sort(team_, loose, cell_, column_width, column_width);

    assign_slots(spheres_.order(), loose_sort_.order());
    team_.for_each(slots_, [&](int slot) {
        const int atom = atom_in_slot_[slot];
        spare_[slot] = atom >= 0 ? position_[slot_of_[atom]] : Quad{};
    });
    std::swap(position_, spare_);
    team_.for_each(slots_, [&](int slot) {
        if (const int atom = atom_in_slot_[slot]; atom >= 0)
            spare_[slot] = velocity_[std::exchange(slot_of_[atom], slot)];
    });
    std::swap(velocity_, spare_);
}

void Particles::scale(const Vec3& factors) {
    team_.run([&](int share) {
        const Range range = team_.part(slots_, share);
        std::copy_n(&position_[range.begin], range.size(), &spare_[range.begin]);
    });
    unscaled_box_ = box_;
    set_box(box_.scaled(factors));
    team_.for_each(molecules_.size(), [&](int molecule) {
        const std::span<const int> atoms = molecules_[molecule];
        Vec3 sum{};
        for (const int atom : atoms) sum += vector_cast<double>(position_[slot_of_[atom]].xyz());
        const Vec3 mean = sum * (1 / static_cast<double>(atoms.size()));
        const Vector<float> move = vector_cast<float>(scale_axes(mean - pivot_, factors - Vec3{1, 1, 1}));
        for (const int atom : atoms) position_[slot_of_[atom]].set(position_[slot_of_[atom]].xyz() + move);
    });
}

void Particles::unscale() {
    std::swap(position_, spare_);
    set_box(unscaled_box_);
}

}  // namespace md::cpu
