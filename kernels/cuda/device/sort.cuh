// A counting sort of both lists' atoms into bins, then a ranking within each bin. The result depends on the positions
// alone, and not on the order of the threads.
#pragma once

#include "kernels/cuda/device/common.cuh"

namespace md::cuda {

// Every other row of columns runs backwards, and so does every other column.
MD_DEVICE int get_column_index(const Grid& grid, int a, int b) {
    return a * grid.bins.y + (a % 2 == 0 ? b : grid.bins.y - 1 - b);
}

MD_DEVICE int get_bin_index(const Grid& grid, int column, int c) {
    return grid.first_bin + column * grid.bins.z + (column % 2 == 0 ? c : grid.bins.z - 1 - c);
}

struct SlotRange {
    int start, end;
};

// Of the atoms in a column's bins from `bottom` to `top`, as of the last sort.
MD_DEVICE SlotRange get_slot_range(const Grid& grid, const int* bin_starts, int column, int bottom, int top) {
    const int bottom_bin = get_bin_index(grid, column, bottom);
    const int top_bin = get_bin_index(grid, column, top);
    return {load_constant(bin_starts + min(bottom_bin, top_bin)),
            load_constant(bin_starts + max(bottom_bin, top_bin) + 1)};
}

struct SortKey {
    int bin;
    unsigned long long order;  // within the bin
};

MD_DEVICE SortKey get_sort_key(const Grid& grid, const Position& position, int atom) {
    const auto to_unsigned_fraction = [](std::uint32_t units) { return (units << (32 - kEdgeBits)) + (1U << 31); };
    const std::uint32_t height = to_unsigned_fraction(position.fraction.z);
    const int column = get_column_index(grid, int(__umulhi(to_unsigned_fraction(position.fraction.x), grid.bins.x)),
                                        int(__umulhi(to_unsigned_fraction(position.fraction.y), grid.bins.y)));
    const unsigned long long along_path = column % 2 == 0 ? height : ~height;
    return {get_bin_index(grid, column, int(__umulhi(height, grid.bins.z))), along_path << 32 | unsigned(atom)};
}

// visit(kind, key) for each list that the atom is in.
template <class Visit>
MD_DEVICE void for_each_list(const SortArguments& sort, int atom, const Position& position, Visit visit) {
    const AtomSlots slots = sort.atoms.slots[atom];
    if (slots.charge != 0) visit(kCoulombList, get_sort_key(sort.grids[kCoulombList], position, atom));
    if (slots.lj_type >= 0) visit(kLjList, get_sort_key(sort.grids[kLjList], position, atom));
}

// Also wraps each atom into the cell, and frees the lists' rows.
MD_DEVICE void count_bins(const SortArguments& sort) {
    const int atom = get_thread_index();
    if (atom < kListKinds) sort.atoms.status->batch_count[atom] = 0;
    if (atom >= sort.atoms.count) return;
    Position position = sort.atoms.positions[atom];
    const Vector<int> shift = vector_cast<int>(position.fraction - wrap_fraction(position.fraction));
    if (!(shift == Vector<int>{})) {
        sort.atoms.images[atom] += {shift.x >> kEdgeBits, shift.y >> kEdgeBits, shift.z >> kEdgeBits};
        position.fraction = wrap_fraction(position.fraction);
        sort.atoms.positions[atom] = position;
    }
    for_each_list(sort, atom, position, [&](ListKind, SortKey key) { atomicAdd(sort.bin_counts + key.bin, 1); });
}

// Returns the sum over the block's earlier threads; `total` gets the sum over all.
MD_DEVICE int scan_block(int value, int& total) {
    constexpr int kWarps = ScanArguments::kThreads / kWarpSize;
    __shared__ int warp_totals[kWarps];
    const int warp = int(threadIdx.x / kWarpSize);
    const int through_lane = scan_warp(value);
    if (get_lane_index() == kWarpSize - 1) warp_totals[warp] = through_lane;
    __syncthreads();
    int prefix = through_lane - value;
    total = 0;
    MD_UNROLL
    for (int other = 0; other < kWarps; ++other) {
        if (other < warp) prefix += warp_totals[other];
        total += warp_totals[other];
    }
    __syncthreads();
    return prefix;
}

// Each block sums all the bins before its own, so that none waits for another.
MD_DEVICE void scan_bins(const ScanArguments& scan) {
    const int first_bin = int(blockIdx.x) * scan.bins_per_block;
    const int end_bin = min(first_bin + scan.bins_per_block, scan.bin_count + 1);
    int partial_sum = 0;
    MD_UNROLL_BY(16)
    for (int bin = int(threadIdx.x); bin < first_bin; bin += ScanArguments::kThreads) {
        partial_sum += scan.bin_counts[bin];
    }
    int preceding_count = 0;
    scan_block(partial_sum, preceding_count);
    for (int tile = first_bin; tile < end_bin; tile += ScanArguments::kThreads) {
        const int bin = tile + int(threadIdx.x);
        int total = 0;
        const int start = preceding_count + scan_block(bin < scan.bin_count ? scan.bin_counts[bin] : 0, total);
        if (bin < end_bin) scan.bin_starts[bin] = start;
        preceding_count += total;
    }
}

// Counts each bin back down to zero.
MD_DEVICE void fill_bins(const SortArguments& sort) {
    const int atom = get_thread_index();
    if (atom >= sort.atoms.count) return;
    for_each_list(sort, atom, sort.atoms.positions[atom], [&](ListKind, SortKey key) {
        sort.keys[sort.bin_starts[key.bin] + atomicAdd(sort.bin_counts + key.bin, -1) - 1] = key.order;
    });
}

MD_DEVICE void assign_slots(const SortArguments& sort) {
    const int atom = get_thread_index();
    if (atom >= sort.atoms.count) return;
    const Position position = sort.atoms.positions[atom];
    const Vector<std::uint32_t> image = vector_cast<std::uint32_t>(sort.atoms.images[atom]);
    AtomSlots slots = sort.atoms.slots[atom];
    for_each_list(sort, atom, position, [&](ListKind kind, SortKey key) {
        const int start = sort.bin_starts[key.bin];
        const int end = sort.bin_starts[key.bin + 1];
        int slot = start;
        for (int other = start; other < end; ++other) slot += int(sort.keys[other] < key.order);
        (kind == kLjList ? slots.lj : slots.main) = slot;
        sort.atom_in_slot[slot] = atom;
    });
    sort.atoms.slots[atom] = slots;
    sort.atoms.positions[atom] = {position.fraction, std::uint32_t(slots.main), image.x % 4, image.y % 4, image.z % 4};
    update_sites(sort.atoms, sort.atoms.geometry->cell, slots, position);
}

}  // namespace md::cuda
