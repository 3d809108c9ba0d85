#include "kernels/simulation/benchmark.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace md {
namespace {

namespace fs = std::filesystem;

struct TemporaryFolder {
    fs::path path = fs::temp_directory_path() / fmt::format("slotmd-bench-{:08x}", std::random_device()());

    TemporaryFolder() {
        if (!fs::create_directory(path))
            throw fs::filesystem_error("cannot make", path, make_error_code(std::errc::file_exists));
    }
    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path, ignored);
    }
};

}  // namespace

double benchmark(Input input, RunOptions options, double seconds) {
    const TemporaryFolder folder;
    options.folder = folder.path;
    input.run.trajectory_file = input.run.trajectory_file.filename();
    input.run.steps = std::int64_t{1} << 60;
    const Physics physics = input.physics;
    Run run(std::move(input), options);
    const auto run_for = [&](double duration) {
        const Stopwatch watch;
        const std::int64_t start = run.step();
        do run.advance();
        while (watch.seconds() < duration);
        return ns_per_day(run.step() - start, physics, watch.seconds());
    };
    run_for(std::min(0.5, 0.1 * seconds));
    const double speed = run_for(seconds);
    run.finish();
    return speed;
}

}  // namespace md
