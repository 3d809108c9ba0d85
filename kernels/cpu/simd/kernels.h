// The vector kernels, and the plain data that they work on. The sources in this folder are compiled once for each
// instruction set. They allocate nothing and know nothing of threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/physics/cell.h"
#include "kernels/physics/ewald.h"
#include "kernels/physics/integrator.h"

namespace md::cpu {

// Atoms live in numbered slots. w is the charge beside a position and the inverse mass beside a velocity; beside a
// force it is scratch. Charges are scaled by the root of the Coulomb constant.
struct alignas(16) Quad {
    float x, y, z, w;

    Vector<float> xyz() const { return {x, y, z}; }
    void set(const Vector<float>& v) { *this = {v.x, v.y, v.z, w}; }
};

// ---- Neighbour search

// Spheres in a brick-shaped grid, sorted by z, then y, then x. Each array may be read a vector past its end.
struct SphereGrid {
    const float *x, *y, *z, *radius;
    const int* cell_starts;
    Vector<int> cells;
    Vector<float> cell_size;
    float largest_radius;
};

// ---- Coulomb pairs. Charges come in triplets of three consecutive slots, named by the first.

// One triplet per lane, each with its own neighbours: a row of the lanes' own triplets, then `length` rows of
// neighbours. A lane that runs out of neighbours is filled with an uncharged triplet.
struct TripletBlock {
    const int* rows;
    int length;
};

// Terms side by side, one per lane: for each block a row per atom in `slots`, and a row per value in `values`.
struct TermRows {
    const int* slots;
    const float* values;
    int blocks;
};

struct CoulombTask {
    const Quad* position;
    Quad* force;
    Cell<float> cell;
    const Split<float>* split;
    int split_terms;
    std::span<const TripletBlock> blocks;
    // Pairs of triplets with exclusions, and single triplets. The value's bit 3 i + j excludes site i from site j.
    TermRows bonded_pairs, singles;
};

// ---- Lennard-Jones pairs. Atoms are copied into clusters of four.

struct alignas(16) Cluster {
    float x[4], y[4], z[4];
};

// Where the coefficients of a cluster pair come from.
enum class LjRule : std::uint8_t {
    kSolvent,   // the first cluster is all one kind of water atom, and the second holds its coefficients with that
    kCombined,  // the Lorentz-Berthelot rule
    kTable,     // looked up by type
};

// The two numbers that a rule needs of each atom: c6 and c12; half sigma and root epsilon; or the type alone.
struct alignas(16) ClusterLj {
    float first[4], second[4];
};

// An entry of a list is (cluster << kShiftBits) | index of the lattice shift to add to it. Shift 0 is none.
inline constexpr int kShiftBits = 8;
// Static, so that the linker cannot share one instruction set's copy with another.
MD_FORMULA static int cluster_of(int entry) { return entry >> kShiftBits; }
MD_FORMULA static int shift_of(int entry) { return entry & ((1 << kShiftBits) - 1); }

// One cluster's neighbours. A vector takes one entry for each four lanes, and the counts are whole vectors.
struct ClusterRun {
    const int* entries;
    // For the first `masked` entries: bit i of byte j keeps the pair of atoms i and j.
    const std::uint32_t* masks;
    const ClusterLj* parameters;  // all clusters', for this rule
    int masked, special, count;   // only the first `special` may be shifted
    int cluster;
    LjRule rule;
};

struct LjTask {
    const Cluster* position;
    const Cluster* shifts;
    Cluster* force;
    const float *c6, *c12;
    int types;
    float cutoff;
    LjSwitch<float> lj_switch;
    std::span<const ClusterRun> runs;
};

// ---- The mesh. Its x, y and z are the cell's edges a, b and c.

// Charge is spread into tiles that overlap along x, so that every window fits in aligned rows, which the processor
// can pass from one atom's store to the next one's load: [z][x / 4][y][8], with y and z running kMeshMargin past the
// end.
inline constexpr int kMeshMargin = kWindowOrder - 1;
inline constexpr int kTileRow = 8;
inline constexpr int kTileStep = 4;
static_assert(kTileStep + kMeshMargin <= kTileRow);

struct ChargeTiles {
    float* values;
    std::uint8_t* plane_used;
};

struct FftPlan {
    int size;
    std::span<const int> radices;
    const float* twiddles;  // cosine and sine of -2 pi k / size, in turn
};

struct MeshShape {
    Vector<int> points;
    Vector<FftPlan> fft;
    const Window<float>* window;
    const Spectrum<float>* spectrum;
    Vector<const float*> deconvolution;  // y's may be read a vector past its half
    ReciprocalCell<float> reciprocal;
    float volume;
    int lanes;

    // [x mode][vector of y modes][z], each a vector of real parts and one of imaginary parts. Half the y modes are
    // kept.
    float* modes;
    // [z][y][x], each running past the end with a copy of its start.
    float* potential;

    int tile_size() const { return (points.y + kMeshMargin) * kTileRow; }
    std::size_t tile_plane_size() const { return std::size_t(points.x / kTileStep) * tile_size(); }
    int y_vectors() const { return (points.y / 2 + lanes - 1) / lanes; }
    int mode_lines() const { return points.x * y_vectors(); }
    // An odd count, so that neighbouring lines do not compete for one set of the cache.
    std::size_t mode_line_size() const { return std::size_t(points.z + 1) * 2 * lanes; }
    int row_size() const { return (points.x + kMeshMargin + 2 * lanes - 1) / (2 * lanes) * (2 * lanes); }
    std::size_t plane_size() const { return std::size_t(points.y + kMeshMargin) * row_size(); }
    int longest_edge() const { return points.x + points.y + points.z; }
    std::size_t scratch_size() const {
        return std::size_t(points.y + 2 * y_vectors() * lanes) * row_size() + 4 * lanes * longest_edge();
    }
};

// ---- Bonded terms and motion

enum class BondedKind : std::uint8_t { kBond, kAngle, kPeriodicTorsion, kHarmonicTorsion, kScaledPair };

struct BondedEnergy {
    double main = 0, coulomb = 0;  // only scaled pairs have the second
};

struct MotionTask {
    Quad *position, *velocity, *force;
    const int* atom_in_slot;
    StepFactors<float> factors;
    std::uint64_t seed;
    std::int64_t step;
};

// Kernels that return an energy give 0 unless `energy` is set.
struct Kernels {
    const char* name;
    int lanes, mesh_lanes;

    // Appends ((sphere + base) << bits) | tag for each sphere from `first` on that comes within `reach` of the point.
    // Returns the new end, and may write a vector past it.
    int* (*find_spheres)(const SphereGrid& grid, const Vector<float>& point, float reach, int first, int base, int bits,
                         int tag, int* out);
    // Keeps the entries with an atom within `reach` of one in `own`, and returns the new end. Reads a vector past
    // `end`.
    int* (*prune_clusters)(const Cluster& own, const Cluster* position, const Cluster* shifts, float reach, int* begin,
                           int* end);

    double (*coulomb)(const CoulombTask& task, bool energy);
    double (*lennard_jones)(const LjTask& task, bool energy);
    // cluster = its atoms' positions + offset * scale
    void (*fill_clusters)(const Quad* position, const int* slots, const Cluster* offsets, const Vector<float>& scale,
                          int count, Cluster* clusters);
    // Adds these clusters' forces to their atoms', and clears them.
    void (*flush_clusters)(std::span<const int> which, Cluster* clusters, const int* slots, Quad* force);

    // `position` may be read a vector past its end.
    void (*spread)(const MeshShape& mesh, std::span<const Quad> position, const ChargeTiles& tiles);
    // Sums and clears the tiles of one plane, and transforms it along y and x.
    void (*forward_plane)(const MeshShape& mesh, std::span<const ChargeTiles> tiles, int z, float* scratch);
    // Transforms one line along z, applies the influence function, and transforms it back.
    double (*convolve_line)(const MeshShape& mesh, int line, bool energy, float* scratch);
    void (*backward_plane)(const MeshShape& mesh, int z, float* scratch);
    void (*gather)(const MeshShape& mesh, std::span<const Quad> position, float weight, Quad* force);

    BondedEnergy (*bonded)(BondedKind kind, const TermRows& terms, int values, const Quad* position, Quad* force);

    // These clear the forces that they use. A star's values are its bond lengths; with no hydrogens it is a free atom.
    void (*move_stars)(const MotionTask& task, int hydrogens, const TermRows& stars);
    // Each water has three rows of slots, and a fourth if `site_weight` is given.
    void (*move_waters)(const MotionTask& task, const RigidWater<float>& shape, const float* site_weight,
                        const TermRows& waters);
};

}  // namespace md::cpu
