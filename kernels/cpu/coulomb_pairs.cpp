#include "kernels/cpu/coulomb_pairs.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace md::cpu {
namespace {

// Triplets are ordered by their count of neighbours within batches of this size, so that a block's lanes run out
// together. Larger batches match them better, and scatter them further in memory.
constexpr int kBatch = 256;

// More than most lists need. Room that is never used takes no memory, but outgrown room stays with the process.
constexpr int kUsualNeighbours = 32;

constexpr float kNoTerm = -1;

// nm. Pairs that it misses heat water: with none the drift is outside the gate. It can be small for a brief list,
// because few pairs of charges lie on the line between their spheres' centres, but a longer list uses that slack up.
double buffer_for(double travel) { return std::max(0.7 * travel, 1.6 * travel - 0.019); }

}  // namespace

CoulombPairs::CoulombPairs(const Context& context)
    : context_(context),
      reach_(static_cast<float>(context.method.coulomb_cutoff + buffer_for(context.method.list_travel))),
      lists_(context.team.size()),
      bonded_pairs_(context, 2, 1),
      singles_(context, 1, 1) {
    const Triplets& triplets = context.particles.triplets();
    bonded_pairs_.fill(static_cast<int>(triplets.bonded.size()), &kNoTerm, [&](int pair, int* atoms, float* values) {
        for (int k = 0; k < 2; ++k) atoms[k] = triplets.sites[triplets.bonded[pair].triplets[k]][0];
        values[0] = static_cast<float>(triplets.bonded[pair].exclusions);
    });
}

float CoulombPairs::column_width() const {
    constexpr float kTripletWidth = 0.17F;
    return reach_ + kTripletWidth;
}

void CoulombPairs::find_neighbours(int sorted, Found& found) const {
    const Particles& particles = context_.particles;
    const SphereIndex& spheres = particles.spheres();
    const Quad sphere = spheres.sphere(sorted);
    const float reach = reach_ + sphere.w;
    const int first = found.size();
    const auto find = [&](const Vector<float>& point, int from) {
        found.end_at(
            context_.kernels.find_spheres(spheres.grid(), point, reach, from, 0, 0, 0, found.room_for(spheres.size())));
    };
    const auto forget = [&](int other) { found.end_at(std::remove(found.begin() + first, found.end(), other)); };

    find(sphere.xyz(), sorted + 1);
    images_.for_each_near(sphere.xyz(), reach + spheres.grid().largest_radius, !may_repeat_,
                          [&](int, const Vector<float>& image) { find(image, may_repeat_ ? sorted + 1 : 0); });
    if (may_repeat_) {
        std::sort(found.begin() + first, found.end());
        found.end_at(std::unique(found.begin() + first, found.end()));
    }
    for (const int triplet : particles.triplets().bonded_to[spheres.order()[sorted]]) {
        forget(particles.slot_of_triplet(triplet) / 3);
    }
}

void CoulombPairs::search_batch(Range batch, Lists& lists) const {
    std::array<int, kBatch + 1> starts{};
    std::array<std::uint32_t, kBatch> by_length{};
    lists.found.clear();
    for (int k = 0; k < batch.size(); ++k) {
        find_neighbours(batch.begin + k, lists.found);
        starts[k + 1] = lists.found.size();
    }
    const auto length_of = [&](std::uint32_t k) { return starts[k + 1] - starts[k]; };
    std::array<int, 257> rank{};
    const auto bin_of = [&](int k) { return 255 - std::min(length_of(k), 255); };
    for (int k = 0; k < batch.size(); ++k) ++rank[bin_of(k) + 1];
    std::partial_sum(rank.begin(), rank.end(), rank.begin());
    for (int k = 0; k < batch.size(); ++k) by_length[rank[bin_of(k)]++] = k;

    const int lanes = context_.kernels.lanes;
    for (int first = 0; first < batch.size(); first += lanes) {
        const std::span<const std::uint32_t> members(&by_length[first], std::min(lanes, batch.size() - first));
        const int length = length_of(std::ranges::max(members, {}, length_of));
        if (length == 0) break;
        lists.lengths.push_back(length);
        lists.rows.insert(lists.rows.end(), lanes, context_.particles.filler_slot(0));
        lists.rows.insert(lists.rows.end(), std::size_t(length) * lanes, context_.particles.filler_slot(1));
        int* lane = &*(lists.rows.end() - (length + 1) * lanes);
        for (const std::uint32_t k : members) {
            int* row = lane++;
            *row = 3 * (batch.begin + static_cast<int>(k));
            for (const int other : std::span(lists.found.begin() + starts[k], length_of(k)))
                *(row += lanes) = 3 * other;
        }
    }
}

void CoulombPairs::search() {
    const SphereIndex& spheres = context_.particles.spheres();
    const Cell<float>& cell = context_.particles.cell();
    const float widest = reach_ + 2 * spheres.grid().largest_radius;
    images_.list(cell, widest);
    may_repeat_ = 2 * widest >= std::min({cell.a.x, cell.b.y, cell.c.z});
    context_.team.run([&](int share) {
        Lists& lists = lists_[share];
        lists.rows.clear();
        lists.lengths.clear();
        const Range range = context_.team.part(spheres.size(), share);
        lists.rows.reserve(std::size_t{kUsualNeighbours} * range.size());
        for (int first = range.begin; first < range.end; first += kBatch) {
            search_batch({first, std::min(first + kBatch, range.end)}, lists);
        }
    });
    blocks_.clear();
    for (const Lists& lists : lists_) {
        const int* rows = lists.rows.data();
        for (const int length : lists.lengths) {
            blocks_.push_back({rows, length});
            rows += (length + 1) * context_.kernels.lanes;
        }
    }
    work_ = split_by_cost(blocks_, context_.team.size(), [](const TripletBlock& block) { return block.length + 1; });

    const Triplets& triplets = context_.particles.triplets();
    singles_.fill(spheres.size(), &kNoTerm, [&](int sorted, int* atoms, float* values) {
        atoms[0] = context_.particles.atom_in_slot()[3 * sorted];
        values[0] = static_cast<float>(triplets.own_exclusions[spheres.order()[sorted]]);
    });
}

void CoulombPairs::prepare(int share, Footprint* footprint) {
    bonded_pairs_.find_slots(share, footprint);
    singles_.find_slots(share, footprint);
    if (footprint == nullptr) return;
    for (const TripletBlock& block : work_[share])
        footprint->mark(block.rows, (block.length + 1) * context_.kernels.lanes);
}

double CoulombPairs::add_forces(int share, Quad* force, bool energy) const {
    return context_.kernels.coulomb(
        {context_.particles.position(), force, context_.particles.cell(), &context_.ewald.split,
         context_.method.split_terms, work_[share], bonded_pairs_.rows(share), singles_.rows(share)},
        energy);
}

}  // namespace md::cpu
