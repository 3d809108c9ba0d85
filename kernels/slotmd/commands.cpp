#include "kernels/slotmd/commands.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "kernels/simulation/benchmark.h"
#include "kernels/simulation/compare.h"
#include "kernels/simulation/os.h"
#include "kernels/simulation/outcomes.h"
#include "kernels/simulation/run.h"
#include "kernels/simulation/selftest.h"
#include "platform/files.h"

namespace slotmd {
namespace {

// The restraints' energy is listed only for a system that has any.
void print_energies(const md::Energies& energies, bool restrained, bool json) {
    if (json) fmt::print("{{\"energies\": {{");
    for (int term = 0; term < md::kTermCount; ++term) {
        if (term == md::kRestraint && !restrained) continue;
        if (json) {
            fmt::print("\"{}\": {}, ", md::kTermNames[term], energies[term]);
        } else {
            fmt::print("{:<28}{:>18.4f} kJ/mol\n", md::kTermNames[term], energies[term]);
        }
    }
    if (json) {
        fmt::print("\"total\": {}}}}}\n", md::total(energies));
    } else {
        fmt::print("{:<28}{:>18.4f} kJ/mol\n", "total", md::total(energies));
    }
}

void require_finite(const md::Evaluation& evaluation) {
    const auto finite = [](const md::Vec3& force) { return std::isfinite(length(force)); };
    if (std::isfinite(md::total(evaluation.energies)) && std::ranges::all_of(evaluation.forces, finite)) return;
    throw md::Unstable(fmt::format("{}; atoms overlap", md::absurdity(evaluation).value()));
}

}  // namespace

ExitStatus run(const Options& options) {
    md::os::catch_stop_requests();
    md::Run run(md::load_input(options.input), {.hardware = options.hardware,
                                                .folder = {},
                                                .checkpoint_period = options.checkpoint_period,
                                                .progress_bar = md::os::stderr_is_terminal()});
    while (!run.at_end()) run.advance();
    run.finish();
    return kSuccess;
}

ExitStatus energy(const Options& options) {
    const md::Input input = md::load_input(options.input);
    const md::Method method =
        md::choose_method(input.topology, input.state.box, input.physics, options.hardware.processor());
    const auto engine = md::make_engine(options.hardware, input.topology, input.physics, method);
    const md::Evaluation evaluation = md::verified_evaluation(*engine, options.hardware, input, method, input.state);
    require_finite(evaluation);
    if (!options.forces_file.empty()) {
        std::string rows;
        for (const auto& [x, y, z] : evaluation.forces) rows += fmt::format("{:.10g} {:.10g} {:.10g}\n", x, y, z);
        platform::write_file(options.forces_file, rows);
    }
    print_energies(evaluation.energies, !input.topology.restraints.empty(), options.json);
    return kSuccess;
}

ExitStatus bench(const Options& options) {
    md::os::catch_stop_requests();
    const auto [x, y, z] = options.copies;
    md::Input input = md::replicate(md::load_input(options.input), x, y, z);
    const int atoms = input.topology.size();
    const double speed =
        md::benchmark(std::move(input), {.hardware = options.hardware, .folder = {}, .log = stderr}, options.seconds);
    if (options.json) {
        fmt::print("{{\"atoms\": {}, \"ns_per_day\": {:.6g}}}\n", atoms, speed);
    } else {
        fmt::print("{} atoms, {:.2f} ns/day\n", atoms, speed);
    }
    return kSuccess;
}

ExitStatus selftest(const Options& options) {
    md::os::catch_stop_requests();
    md::selftest(options.hardware, 60 * options.minutes, stdout);
    return kSuccess;
}

ExitStatus compare(const Options& options) {
    const md::Comparison comparison = md::compare_runs(options.first_run, options.second_run);
    fmt::print("{}\n", comparison.verdict);
    return comparison.agree ? kSuccess : kFailure;
}

ExitStatus fail(ExitStatus status, const std::string& cause) {
    std::fflush(stdout);
    std::fprintf(stderr, "slotmd: error: %s\n", md::on_one_line(cause).c_str());
    return status;
}

ExitStatus reporting_errors(const std::function<ExitStatus()>& command) {
    try {
        return command();
    } catch (const md::Stopped& error) {
        return fail(kStopped, error.what());
    } catch (const md::InputError& error) {
        return fail(kBadInput, error.what());
    } catch (const md::Unstable& error) {
        return fail(kUnstable, error.what());
    } catch (const md::WrongResults& error) {
        return fail(kBadHardware, error.what());
    } catch (const md::DeviceUnusable& error) {
        return fail(kBadHardware, error.what());
    } catch (const md::DeviceError& error) {
        return fail(kGpuFault, error.what());
    } catch (const std::system_error& error) {
        return fail(kWriteFailed, error.what());
    } catch (const std::bad_alloc&) {
        return fail(kFailure, "this computer has too little free memory");
    } catch (const std::exception& error) {
        return fail(kFailure, error.what());
    }
}

}  // namespace slotmd
