// Whole runs inside this process.
#pragma once

#include "kernels/simulation/finished_run.h"
#include "kernels/simulation/resume.h"
#include "kernels/simulation/run.h"
#include "platform/files.h"
#include "tests/kernels/engines/engines.h"
#include "tests/support/scratch_folder.h"

namespace md {

inline Input short_run(std::int64_t steps, std::int64_t period, Input input = thin_sample()) {
    input.run.steps = steps;
    input.run.trajectory_period = period;
    input.run.seed = 1;
    return input;
}

class RunFolder : public ScratchFolder {
public:
    // Dropping the run at `last_step` leaves what a kill would.
    void run(Backend backend, Input input, std::int64_t last_step = INT64_MAX) const {
        const std::unique_ptr<std::FILE, int (*)(std::FILE*)> log(std::fopen((*this / "log").string().c_str(), "w"),
                                                                  std::fclose);
        Run run(std::move(input), {.hardware = {backend, "0", 1}, .folder = path(), .log = log.get()});
        while (!run.at_end() && run.step() < last_step) run.advance();
        if (run.at_end()) run.finish();
    }

    // Gives the run the method that it would have had on a GPU, which any back end then keeps.
    void begin_as_on_gpu(const Input& input) const {
        store_checkpoint(path(), first_checkpoint(input, {.backend = Backend::kCuda}));
    }

    std::string log() const { return platform::read_file(*this / "log"); }
    std::vector<TableRow> rows() const { return read_finished_run(path()).rows; }
    State checkpointed() const { return read_checkpoint(*this / kCheckpointFile).snapshot.state; }

    bool has_results_of(const RunFolder& other) const {
        for (const char* name : {"output.xtc", kTableFile, kPositionsFile, kVelocitiesFile, kCellFile}) {
            if (platform::read_file(*this / name) != platform::read_file(other / name)) return false;
        }
        return true;
    }
};

}  // namespace md
