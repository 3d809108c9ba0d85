// Building and pruning neighbor lists, one warp for each cluster. A pair is listed once: under the atom whose
// neighbor lies in a later image along a or, within the same image, in a later slot.
#pragma once

#include "kernels/cuda/device/sort.cuh"

namespace md::cuda {

// The warp's cluster.
struct Cluster {
    int index, first_slot, size;

    MD_DEVICE Cluster(const Grid& grid, int cluster_index)
        : index(cluster_index),
          first_slot(grid.first_slot + index * kClusterAtoms),
          size(min(int(kClusterAtoms), grid.end_slot - first_slot)) {}

    // Repeats the last atom of a cluster that is not full.
    MD_DEVICE int get_member_slot(int member) const { return first_slot + min(member, size - 1); }
};

MD_DEVICE Site load_neighbor(const Atoms& atoms, std::uint32_t entry) {
    Site site = load_constant(atoms.sites + get_slot(entry));
    site.x += load_constant(atoms.geometry->shifts + get_shift(entry)).x;
    return site;
}

// Tests whether a point is within a radius of any atom of a cluster. Expanding the squared distance about the first
// atom takes four instructions for each atom, in place of seven.
class ProximityTest {
public:
    MD_DEVICE ProximityTest(const Atoms& atoms, const Cluster& cluster, float radius)
        : origin_(load_constant(atoms.sites + cluster.first_slot).x), radius2_(radius * radius) {
        constexpr float kRoundingMargin = 1 - 0x1p-20f;
        MD_UNROLL
        for (int i = 0; i < kClusterAtoms - 1; ++i) {
            const Float3 offset = load_constant(atoms.sites + cluster.get_member_slot(i + 1)).x - origin_;
            gradients_[i] = offset * -2.0f;
            constants_[i] = dot(offset, offset) * kRoundingMargin;
        }
    }

    MD_DEVICE bool contains(const Float3& point) const {
        const Float3 x = point - origin_;
        float min_offset = 0;
        MD_UNROLL
        for (int i = 0; i < kClusterAtoms - 1; ++i) {
            const Float3& g = gradients_[i];
            min_offset = fminf(min_offset, g.x * x.x + (g.y * x.y + (g.z * x.z + constants_[i])));
        }
        return min_offset + dot(x, x) < radius2_;
    }

private:
    Float3 origin_;
    float radius2_;
    Float3 gradients_[kClusterAtoms - 1];
    float constants_[kClusterAtoms - 1];
};

// Returns the index at which a lane that keeps its item appends it, in the lanes' order, and raises `count`.
MD_DEVICE int reserve_index(bool keep, int& count) {
    const unsigned kept = __ballot_sync(kFullWarp, keep);
    const int index = count + __popc(kept & ((1U << get_lane_index()) - 1));
    count += __popc(kept);
    return index;
}

// Fills the row of the pruned pool from that of the outer pool, and stores `row` with the new count.
MD_DEVICE void prune_row(const Atoms& atoms, const NeighborList& list, const Cluster& cluster, Row& row) {
    const ProximityTest proximity(atoms, cluster, list.pruned_radius);
    const std::size_t offset = row.get_offset();
    row.pruned_count = 0;
    // Several batches at a time, so that their loads are in flight together.
    constexpr int kBatches = 2;
    for (int first = 0; first < row.outer_count; first += kBatches * kWarpSize) {
        std::uint32_t entries[kBatches];
        std::uint8_t masks[kBatches];
        Float3 x[kBatches];
        MD_UNROLL
        for (int batch = 0; batch < kBatches; ++batch) {
            const int k = first + batch * kWarpSize + get_lane_index();
            entries[batch] = k < row.outer_count ? list.outer.entries[offset + k] : 0;
            masks[batch] = k < row.outer_count ? list.outer.masks[offset + k] : 0;
            x[batch] = load_neighbor(atoms, entries[batch]).x;
        }
        MD_UNROLL
        for (int batch = 0; batch < kBatches; ++batch) {
            const bool keep = proximity.contains(x[batch]) && masks[batch] != 0;
            const int index = reserve_index(keep, row.pruned_count);
            if (keep) {
                list.pruned.entries[offset + index] = entries[batch];
                list.pruned.masks[offset + index] = masks[batch];
            }
        }
    }
    // Pads the last batch with entries that interact with nothing.
    if (const int index = row.pruned_count + get_lane_index();
        get_lane_index() < (-row.pruned_count & (kWarpSize - 1))) {
        list.pruned.entries[offset + index] = list.padding_slot;
        list.pruned.masks[offset + index] = 0;
    }
    __syncwarp();
    if (get_lane_index() == 0) list.rows[cluster.index] = row;
}

// A cluster's extent along one edge, in bins that are numbered on through the images.
struct Extent {
    float low, high;
    float bin_height;  // nm, along the face normal
    int bin_count;

    MD_DEVICE Extent(const Atoms& atoms, const Cluster& cluster, const Float3& reciprocal_edge, int bins)
        : bin_height(inverse_root(dot(reciprocal_edge, reciprocal_edge)) / float(bins)), bin_count(bins) {
        MD_UNROLL
        for (int i = 0; i < kClusterAtoms; ++i) {
            const Float3 x = load_constant(atoms.sites + cluster.get_member_slot(i)).x;
            const float position = (dot(reciprocal_edge, x) + 0.5f) * float(bins);
            low = i == 0 ? position : fminf(low, position);
            high = i == 0 ? position : fmaxf(high, position);
        }
    }

    MD_DEVICE int get_first_bin(float radius) const {
        return max(int(floorf(low - radius / bin_height)), -kMaxShift * bin_count);
    }
    MD_DEVICE int get_last_bin(float radius) const {
        return min(int(floorf(high + radius / bin_height)), (kMaxShift + 1) * bin_count - 1);
    }
    MD_DEVICE int get_image(int bin) const {
        return int(bin >= bin_count) + int(bin >= 2 * bin_count) - int(bin < 0) - int(bin < -bin_count);
    }
    MD_DEVICE float get_squared_gap(int bin) const {
        const float gap = fmaxf(0.0f, fmaxf(float(bin) - high, low - float(bin + 1))) * bin_height;
        return gap * gap;
    }
};

// Consecutive entries that may be neighbors: part of one image of one column.
struct CandidateRun {
    std::uint32_t first_entry;
    int length;
};

// The columns and images around a cluster.
class SearchRegion {
public:
    MD_DEVICE SearchRegion(const BuildArguments& build, const Cluster& cluster)
        : a_(build.atoms, cluster, build.atoms.geometry->reciprocal.a, build.list.grid.bins.x),
          b_(build.atoms, cluster, build.atoms.geometry->reciprocal.b, build.list.grid.bins.y),
          c_(build.atoms, cluster, build.atoms.geometry->reciprocal.c, build.list.grid.bins.z) {
        const float radius = build.list.outer_radius;
        first_ = {max(a_.get_first_bin(radius), 0), b_.get_first_bin(radius), c_.get_image(c_.get_first_bin(radius))};
        size_ = Vector<int>{a_.get_last_bin(radius), b_.get_last_bin(radius), c_.get_image(c_.get_last_bin(radius))} -
                first_ + Vector<int>{1, 1, 1};
    }

    MD_DEVICE int get_run_count() const { return size_.x * size_.y * size_.z; }

    MD_DEVICE CandidateRun get_run(const BuildArguments& build, const Cluster& cluster, unsigned index) const {
        const Grid& grid = build.list.grid;
        const int a = first_.x + int(index / size_.z / size_.y);
        const int b = first_.y + int(index / size_.z % size_.y);
        const Vector<int> image = {a_.get_image(a), b_.get_image(b), first_.z + int(index % size_.z)};
        const float radius2 = build.list.outer_radius * build.list.outer_radius;
        const float height2 = radius2 * build.atoms.geometry->skew - a_.get_squared_gap(a) - b_.get_squared_gap(b);
        if (int(index) >= get_run_count() || !(height2 > 0)) return {};
        const float height = square_root(fminf(height2, radius2));
        const int bottom = max(c_.get_first_bin(height) - image.z * grid.bins.z, 0);
        const int top = min(c_.get_last_bin(height) - image.z * grid.bins.z, grid.bins.z - 1);
        if (bottom > top) return {};
        const int column = get_column_index(grid, a - image.x * grid.bins.x, b - image.y * grid.bins.y);
        auto [start, end] = get_slot_range(grid, build.bin_starts, column, bottom, top);
        if (image.x == 0) start = max(start, cluster.first_slot + 1);
        return {(std::uint32_t(get_shift_index(image.x, image.y, image.z)) << kSlotBits) + start, max(end - start, 0)};
    }

private:
    Extent a_, b_, c_;
    Vector<int> first_{}, size_{};  // bins along a and b; images along c
};

// Returns the number of neighbors, and writes those that fit to `scratch`. Each lane finds one run, and the warp then
// walks the concatenated runs with every lane busy.
MD_DEVICE int search_neighbors(const BuildArguments& build, const Cluster& cluster, std::uint32_t* scratch) {
    const SearchRegion region(build, cluster);
    int count = 0;
    for (int first_run = 0; first_run < region.get_run_count(); first_run += kWarpSize) {
        const CandidateRun run = region.get_run(build, cluster, first_run + get_lane_index());
        const int run_end = scan_warp(run.length);
        const std::uint32_t entry_base = run.first_entry - (run_end - run.length);
        const int candidate_count = __shfl_sync(kFullWarp, run_end, kWarpSize - 1);
        const ProximityTest proximity(build.atoms, cluster, build.list.outer_radius);
        for (int first = 0; first < candidate_count; first += kWarpSize) {
            const int candidate = min(first + get_lane_index(), candidate_count - 1);
            int owner = 0;
            MD_UNROLL
            for (int half = kWarpSize / 2; half > 0; half /= 2) {
                if (__shfl_sync(kFullWarp, run_end, owner + half - 1) <= candidate) owner += half;
            }
            const std::uint32_t entry = __shfl_sync(kFullWarp, entry_base, owner) + candidate;
            const bool keep =
                proximity.contains(load_neighbor(build.atoms, entry).x) && first + get_lane_index() < candidate_count;
            const int index = reserve_index(keep, count);
            if (keep && index < build.row_capacity) scratch[index] = entry;
        }
    }
    return count;
}

// Copies `scratch` to the outer pool, and gives each entry its mask.
MD_DEVICE void store_row(const BuildArguments& build, const Cluster& cluster, const std::uint32_t* scratch, Row row) {
    int members[kClusterAtoms];
    MD_UNROLL
    for (int i = 0; i < kClusterAtoms; ++i) members[i] = load_constant(build.atom_in_slot + cluster.get_member_slot(i));
    for (int k = get_lane_index(); k < row.outer_count; k += kWarpSize) {
        const std::uint32_t entry = scratch[k];
        const int atom = load_constant(build.atom_in_slot + get_slot(entry));
        const Exclusions exclusions = load_constant(build.exclusions + atom);
        unsigned excluded = 0;
        MD_UNROLL
        for (int i = 0; i < kClusterAtoms; ++i) {
            const unsigned bit = unsigned(members[i] - atom + Exclusions::kMaxOffset);
            if (bit < 2 * Exclusions::kMaxOffset) excluded |= unsigned(exclusions.nearby >> bit & 1) << i;
        }
        MD_UNROLL_BY(1)
        for (int distant = exclusions.first_distant; distant < exclusions.end_distant; ++distant) {
            const int partner = load_constant(build.distant_exclusions + distant);
            MD_UNROLL
            for (int i = 0; i < kClusterAtoms; ++i) excluded |= unsigned(members[i] == partner) << i;
        }
        const bool is_same_image = get_shift(entry) < get_shift_index(1, -kMaxShift, -kMaxShift);
        const int partner_count =
            is_same_image ? min(cluster.size, get_slot(entry) - cluster.first_slot) : cluster.size;
        build.list.outer.entries[row.get_offset() + k] = entry;
        build.list.outer.masks[row.get_offset() + k] = std::uint8_t(((1U << partner_count) - 1) & ~excluded);
    }
}

// Rows are allocated in the order in which warps finish, which changes their offsets and no result.
MD_DEVICE Row allocate_row(const BuildArguments& build, int count) {
    Status* status = build.atoms.status;
    const unsigned batch_count = divide_rounding_up(count, kWarpSize);
    unsigned first_batch = 0;
    if (get_lane_index() == 0) first_batch = atomicAdd(status->batch_count + build.kind, batch_count);
    first_batch = __shfl_sync(kFullWarp, first_batch, 0);
    if (count <= build.row_capacity && first_batch + batch_count <= build.batch_capacity)
        return {first_batch, count, 0};
    if (get_lane_index() == 0) {
        atomicMax(status->max_row_length + build.kind, count);
        report_error(status, kListOverflow);
    }
    return {};
}

MD_DEVICE void build_list(const BuildArguments& build) {
    const int warp_count = int(gridDim.x * (BuildArguments::kThreads / kWarpSize));
    const int warp = int(blockIdx.x * (BuildArguments::kThreads / kWarpSize) + get_warp_in_block());
    std::uint32_t* scratch = build.scratch_rows + std::size_t(warp) * build.row_capacity;
    for (int index = build.first_cluster + warp; index < build.end_cluster; index += warp_count) {
        const Cluster cluster(build.list.grid, index);
        Row row = allocate_row(build, search_neighbors(build, cluster, scratch));
        __syncwarp();
        store_row(build, cluster, scratch, row);
        prune_row(build.atoms, build.list, cluster, row);
    }
}

}  // namespace md::cuda
