// What the readers of topologies and coordinates return. Units are those of units.h.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/physics/cell.h"
#include "kernels/system/topology.h"

namespace md {

// Counts past these are refused before anything is allocated.
inline constexpr int kMaxAtoms = 20'000'000;
inline constexpr int kMaxLjTypes = 2048;
inline constexpr int kMaxMapSize = 360;

// Up to eight characters, the most that any of the formats holds.
class Name {
public:
    Name() = default;
    explicit Name(std::string_view text) { text.copy(letters_.data(), letters_.size()); }
    std::string_view view() const { return {letters_.begin(), std::ranges::find(letters_, '\0')}; }
    bool operator==(const Name&) const = default;

private:
    std::array<char, 8> letters_{};
};

struct AtomLabel {
    Name name, residue_name, segment;
    int residue_id = 0;
    char insertion = ' ', chain = ' ';
};

struct Constraint {
    std::array<int, 2> atoms;
    double length;
};

// A massless particle on the bisector of a water. Files give either its weight (see water_site) or its distance.
struct WaterSite {
    int site;
    std::array<int, 3> parents;  // O, H, H
    double weight = 0, distance = 0;
};

// The barostat that an OpenMM System carries, in the run file's terms.
struct OwnBarostat {
    double pressure = 0, temperature = 0;  // bar, K
    bool anisotropic = false, constant_ratio = false, constant_area = false;
};

// The settings that an OpenMM System carries.
struct PairSettings {
    double cutoff = 0;
    std::optional<double> switch_start;
    bool dispersion_correction = false;
};

struct Structure {
    // Has no waters, stars or restraints yet, and may list bonds that will be constrained.
    Topology topology;
    std::vector<AtomLabel> labels;  // empty if the format has none
    std::vector<WaterSite> sites;   // a prmtop has only their bonds

    // From an OpenMM System alone.
    std::vector<Constraint> constraints;
    std::optional<OwnBarostat> barostat;
    std::optional<PairSettings> pair_settings;
    std::optional<Box> box;
    bool holds_centre = false;
};

struct Coordinates {
    std::vector<Vec3> positions;
    std::vector<Vec3> velocities;   // empty if the file has none
    std::vector<AtomLabel> labels;  // likewise
    std::optional<Box> box;         // as the file gives it: see reduced_cell
};

// Puts the lower atom first in each pair, sorts the pairs and drops repeats.
inline void sort_pairs(std::vector<std::array<int, 2>>& pairs) {
    for (auto& [i, j] : pairs) {
        if (i > j) std::swap(i, j);
    }
    if (!std::ranges::is_sorted(pairs)) std::ranges::stable_sort(pairs);
    pairs.erase(std::unique(pairs.begin(), pairs.end()), pairs.end());
}

}  // namespace md
