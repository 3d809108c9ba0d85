#include "kernels/cpu/lj_pairs.h"

#include <algorithm>
#include <utility>

namespace md::cpu {
namespace {

// In units of Method::list_travel. Pairs that it misses cool water: at 0.7 the drift is just outside the gate.
constexpr double kBuffer = 1.2;

// Reserved, for the reason given in coulomb_pairs.cpp.
constexpr int kUsualNeighbours = 128;

// A cluster meets itself through the pairs with i < j alone.
constexpr std::uint16_t kSelfExclusions = 0x8CEF;

// From a bit for each pair that is left out to a byte for each atom, of the pairs that are kept.
std::uint32_t kept_pairs(std::uint32_t excluded) {
    excluded = (excluded | excluded << 8) & 0x00FF00FFU;
    return ~(excluded | excluded << 4) & 0x0F0F0F0FU;
}

int cost_of(const ClusterRun& run) {
    constexpr int kPerEntry[] = {4, 5, 10};  // by LjRule
    return 16 + run.special + run.count * kPerEntry[static_cast<int>(run.rule)];
}

}  // namespace

LjPairs::LjPairs(const Context& context)
    : context_(context),
      clusters_(context),
      reach_(static_cast<float>(context.physics.cutoff + kBuffer * context.method.list_travel)),
      shares_(context.team.size()) {
    for (const auto family : LjClusters::kFamilies) {
        reach_within_[family] =
            static_cast<float>(clusters_.range_within(family) + kBuffer * context.method.list_travel);
    }
}

void LjPairs::place_shifts() {
    shifts_.resize(images_.shifts().size());
    for (std::size_t k = 0; k < shifts_.size(); ++k) {
        const Vector<float> shift = context_.particles.cell().at(images_.shifts()[k]);
        std::ranges::fill(shifts_[k].x, shift.x);
        std::ranges::fill(shifts_[k].y, shift.y);
        std::ranges::fill(shifts_[k].z, shift.z);
    }
}

// Within a family each pair is found from one side. Between two, the earlier family finds them all.
void LjPairs::find_neighbours(LjClusters::Family family, int sorted, Found& found) const {
    const Quad sphere = clusters_.index(family).sphere(sorted);
    const Cluster& own = clusters_.position()[clusters_.first_of(family) + sorted];
    for (const auto among : LjClusters::kFamilies) {
        if (among < family || clusters_.index(among).size() == 0) continue;
        const float reach = among == family ? reach_within_[family] : reach_;
        const SphereGrid& grid = clusters_.index(among).grid();
        const auto find = [&](const Vector<float>& point, int from, int shift) {
            found.end_at(context_.kernels.find_spheres(grid, point, reach + sphere.w, from, clusters_.first_of(among),
                                                       kShiftBits, shift, found.room_for(clusters_.size())));
        };
        const int first = found.size();
        find(sphere.xyz(), among == family ? sorted + 1 : 0, 0);
        images_.for_each_near(sphere.xyz(), reach + sphere.w + grid.largest_radius, among == family,
                              [&](int shift, const Vector<float>& image) { find(image, 0, shift); });
        found.end_at(context_.kernels.prune_clusters(own, clusters_.position(), shifts_.data(), reach,
                                                     found.begin() + first, found.end()));
    }
}

void LjPairs::add_run(LjClusters::Family family, int cluster, LjRule rule, std::span<int> entries, Share& share) const {
    if (entries.empty()) return;
    const int per_vector = context_.kernels.lanes / 4;
    const auto whole_vectors = [&](int count) { return (count + per_vector - 1) / per_vector * per_vector; };
    const int count = whole_vectors(static_cast<int>(entries.size()));
    share.entries.insert(share.entries.end(), count, clusters_.filler() << kShiftBits);
    int* const listed = &*(share.entries.end() - count);

    // Special entries fill the run from its front, and plain ones from its back.
    int special = 0;
    int plain = static_cast<int>(entries.size());
    for (const int entry : entries) {
        const bool is_special = (shift_of(entry) | share.excluded[cluster_of(entry)]) != 0;
        listed[special] = listed[plain - 1] = entry;
        special += int(is_special);
        plain -= int(!is_special);
    }
    const auto has_exclusions = [&](int entry) { return share.excluded[cluster_of(entry)] != 0; };
    const int masked =
        whole_vectors(static_cast<int>(std::partition(listed, listed + special, has_exclusions) - listed));
    special = whole_vectors(special);
    for (const int entry : std::span(listed, masked)) {
        // Of an excluded pair's images, only the nearest can be within the cutoff. A cluster's own are no such pair.
        const bool own_image = cluster_of(entry) == cluster && shift_of(entry) != 0;
        share.masks.push_back(kept_pairs(own_image ? 0 : share.excluded[cluster_of(entry)]));
    }
    share.runs.push_back({nullptr, nullptr, clusters_.parameters(family, rule), masked, special, count, cluster, rule});
}

void LjPairs::list_cluster(LjClusters::Family family, int sorted, Share& share) const {
    const int cluster = clusters_.first_of(family) + sorted;
    share.found.clear();
    *share.found.room_for(1) = cluster << kShiftBits;
    share.found.end_at(share.found.end() + 1);
    find_neighbours(family, sorted, share.found);
    int* const first = share.found.begin();
    int* const end = share.found.end();
    share.excluded[cluster] = kSelfExclusions;
    clusters_.for_each_exclusion(cluster, [&](int i, int other, int j) { share.excluded[other] |= 1 << (4 * j + i); });
    if (family != LjClusters::kOthers) {
        add_run(family, cluster, LjRule::kSolvent, {first, end}, share);
    } else {
        int* const irregular = !clusters_.regular(cluster) ? first : std::partition(first, end, [&](int entry) {
            return clusters_.regular(cluster_of(entry));
        });
        add_run(family, cluster, LjRule::kCombined, {first, irregular}, share);
        add_run(family, cluster, LjRule::kTable, {irregular, end}, share);
    }
    clusters_.for_each_exclusion(cluster, [&](int, int other, int) { share.excluded[other] = 0; });
    share.excluded[cluster] = 0;
}

void LjPairs::search() {
    clusters_.regroup();
    float largest_radius = 0;
    for (const auto family : LjClusters::kFamilies) {
        largest_radius = std::max(largest_radius, clusters_.index(family).grid().largest_radius);
    }
    images_.list(context_.particles.cell(), reach_ + 2 * largest_radius);
    place_shifts();
    const bool outgrown = clusters_.size() >= capacity_;
    if (outgrown) capacity_ = clusters_.size() + clusters_.size() / 8 + kMostLanes;

    context_.team.run([&](int index) {
        Share& share = shares_[index];
        if (outgrown) {
            share.entries.reserve(std::size_t{kUsualNeighbours} * capacity_ / shares_.size());
            share.excluded = Buffer<std::uint16_t>(capacity_);
            share.force = Buffer<Cluster>(capacity_, Use::kSparse);
            share.is_touched = Buffer<std::uint8_t>(capacity_);
        }
        share.entries.clear();
        share.masks.clear();
        share.runs.clear();
        for (const auto family : LjClusters::kFamilies) {
            const Range range = context_.team.part(clusters_.index(family).size(), index);
            for (int sorted = range.begin; sorted < range.end; ++sorted) list_cluster(family, sorted, share);
        }
    });
    runs_.clear();
    for (const Share& share : shares_) {
        const int* entries = share.entries.data();
        const std::uint32_t* masks = share.masks.data();
        for (ClusterRun run : share.runs) {
            run.entries = std::exchange(entries, entries + run.count);
            run.masks = std::exchange(masks, masks + run.masked);
            runs_.push_back(run);
        }
    }
    work_ = split_by_cost(runs_, context_.team.size(), cost_of);
}

void LjPairs::prepare(int index, Footprint* footprint) {
    Share& share = shares_[index];
    std::uint8_t* const is_touched = share.is_touched.data();
    for (const ClusterRun& run : work_[index]) {
        is_touched[run.cluster] = 1;
        for (const int entry : std::span(run.entries, run.count)) is_touched[cluster_of(entry)] = 1;
    }
    share.touched.clear();
    for (int cluster = 0; cluster <= clusters_.filler(); ++cluster) {
        if (std::exchange(is_touched[cluster], 0) == 0) continue;
        share.touched.push_back(cluster);
        if (footprint != nullptr) footprint->mark(clusters_.slots() + 4 * cluster, 4);
    }
}

void LjPairs::refresh(int share) {
    clusters_.refresh(share);
    if (share == 0) place_shifts();
}

double LjPairs::add_forces(int index, Quad* force, bool energy) {
    Share& share = shares_[index];
    const Physics& physics = context_.physics;
    const double total = context_.kernels.lennard_jones(
        {clusters_.position(), shifts_.data(), share.force.data(), clusters_.c6(), clusters_.c12(), clusters_.types(),
         static_cast<float>(physics.cutoff), lj_switch<float>(physics), work_[index]},
        energy);
    context_.kernels.flush_clusters(share.touched, share.force.data(), clusters_.slots(), force);
    return total;
}

}  // namespace md::cpu
