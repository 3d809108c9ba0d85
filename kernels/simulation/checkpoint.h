// The checkpoint file. Every later release must go on reading each format: tests/data/checkpoints has a sample of each.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "kernels/simulation/dynamics.h"
#include "kernels/simulation/minimiser.h"
#include "kernels/system/errors.h"

namespace md {

inline constexpr const char* kCheckpointFile = "restart.chk";
inline constexpr const char* kPreviousCheckpointFile = "restart.chk.bkp";
// The last one at which the CPU agreed with the card. It exists only while there are later ones.
inline constexpr const char* kTrustedCheckpointFile = "restart.chk.trusted";

// How much of the growing output files belongs to a checkpoint.
struct OutputSizes {
    std::int64_t table_bytes = 0, trajectory_bytes = 0, frames = 0;
};

struct Checkpoint {
    std::uint64_t stamp = 0;
    std::uint64_t seed = 0;  // as given or drawn, before the coordinates are mixed in
    Method method;
    OutputSizes outputs;
    std::optional<Minimiser> minimiser;  // until minimisation has ended
    Snapshot snapshot;
};

struct DamagedCheckpoint : InputError {
    using InputError::InputError;
};

// Another program's, such as ACEMD's, or damaged in its first bytes.
struct ForeignCheckpoint : DamagedCheckpoint {
    using DamagedCheckpoint::DamagedCheckpoint;
};

// Throws DamagedCheckpoint, or InputError if a later release wrote it.
Checkpoint read_checkpoint(const std::filesystem::path& file);

// Makes this the folder's newest checkpoint and the newest its previous one. Whenever the machine stops, one of the two
// names holds a whole checkpoint, and it is no older than the newest was.
void store_checkpoint(const std::filesystem::path& folder, const Checkpoint& checkpoint);

// Before a checkpoint that the CPU has not vouched for: keeps a copy of the newest, unless an earlier one is kept.
void keep_trusted_checkpoint(const std::filesystem::path& folder);

// Puts that copy in the place of both checkpoints. Returns false if there is none, and so nothing to doubt.
bool return_to_trusted_checkpoint(const std::filesystem::path& folder);

}  // namespace md
