// Whose fault a wrong result is, what is kept of it, and whether two results agree.
#include <cstdlib>

#include "kernels/simulation/compare.h"
#include "kernels/simulation/outcomes.h"
#include "tests/kernels/simulation/run_folder.h"
#include "tests/kernels/systems.h"

using namespace md;
using platform::read_file;

namespace {

// See tests/standin/faults.h.
struct InjectedFault {
    explicit InjectedFault(const std::string& fault) { setenv("STANDIN_FAULT", fault.c_str(), 1); }
    // The driver creates `marker_file` when the fault fires.
    InjectedFault(const std::string& fault, const std::filesystem::path& marker_file) : InjectedFault(fault) {
        setenv("STANDIN_FAULT_ONCE", marker_file.c_str(), 1);
    }
    ~InjectedFault() {
        unsetenv("STANDIN_FAULT");
        unsetenv("STANDIN_FAULT_ONCE");
    }
};

}  // namespace

ENGINE_TEST("a simulation that blows up is blamed on the input") {
    Input input = short_run(40, 40, make_sample_system({.spacing = 0}));
    input.physics.timestep = 0.012;
    const RunFolder folder;
    CHECK_THROWS_WITH(folder.run(backend, input), Mentions("the input is to blame"));
    CHECK(folder.checkpointed().step < 40);
    CHECK_FALSE(exists(folder / kPositionsFile));
}

TEST_CASE("a card's passing fault is rolled back, and leaves no trace in the results", "[faults]") {
    if (cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    const Input input = short_run(8, 4, make_sample_system({.spacing = 0.6}));
    const RunFolder clean;
    clean.run(Backend::kCuda, input);

    // The chances are: the comparison with the CPU, four steps, a check, a comparison, and those three again.
    for (const char* fault : {"nan@1", "wrong@1", "nan@3", "nan@6", "wrong@7", "huge@3", "huge@9", "nan@11"}) {
        CAPTURE(fault);
        const RunFolder folder;
        const InjectedFault injected(fault, folder / "fault_marker");
        folder.run(Backend::kCuda, input);
        INFO(folder.log());
        CHECK(exists(folder / "fault_marker"));
        CHECK(folder.has_results_of(clean));
    }
    for (const char* fault : {"launch@90", "launch@150"}) {
        CAPTURE(fault);
        const RunFolder folder;
        {
            const InjectedFault injected(fault);
            CHECK_THROWS_AS(folder.run(Backend::kCuda, input), DeviceError);
        }
        folder.run(Backend::kCuda, input);
        CHECK_THAT(folder.log(), Mentions("Resuming"));
        CHECK(folder.has_results_of(clean));
    }
}

TEST_CASE("a card that keeps computing wrongly is blamed, and its results are not kept", "[faults]") {
    if (cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    const auto [fault, last_sound_step] = GENERATE(
        table<const char*, int>({{"wrong@1+", -1}, {"nan@1+", -1}, {"nan@3+", 0}, {"huge@8+", 4}, {"wrong@8+", 4}}));
    CAPTURE(fault);
    const InjectedFault injected(fault);
    const RunFolder folder;
    CHECK_THROWS_AS(folder.run(Backend::kCuda, short_run(8, 4, make_sample_system({.spacing = 0.6}))), WrongResults);
    CHECK((exists(folder / kCheckpointFile) ? folder.checkpointed().step : -1) == last_sound_step);
}

TEST_CASE("a thermostat's warming is no surprise, but heat past its temperature is", "[faults]") {
    Input input = load_system("ala2", Files::kNative, "thermostat on\n").input;
    const Observation cold = {.kinetic = 2000, .temperature = 110};
    const auto surprises_at = [&](double temperature) {
        return is_surprising(input, cold, {.kinetic = 5500, .temperature = temperature});
    };
    CHECK_FALSE(surprises_at(303));
    CHECK(surprises_at(325));
    input.physics.friction = 0;
    CHECK(surprises_at(303));
}

TEST_CASE("what a card wrote since the CPU last agreed with it is dropped when it is found out", "[faults]") {
    if (cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    // Frames in the last 50 steps are always compared, and others only when the clock allows, as for the first.
    const Input input = short_run(64, 4, make_sample_system({.spacing = 0.6}));
    const RunFolder clean;
    clean.run(Backend::kCuda, input);
    const RunFolder folder;
    const bool killed_first = GENERATE(false, true);
    CAPTURE(killed_first);
    if (killed_first) {
        const InjectedFault injected("wrong@8+");  // from just after step 4
        folder.run(Backend::kCuda, input, 8);
        REQUIRE(folder.checkpointed().step == 8);
    }
    {
        const InjectedFault injected(killed_first ? "wrong@1+" : "wrong@8+");
        CHECK_THROWS_AS(folder.run(Backend::kCuda, input), WrongResults);
    }
    CHECK(folder.checkpointed().step == 4);
    CHECK(read_checkpoint(folder / kPreviousCheckpointFile).snapshot.state.step <= 4);
    folder.run(Backend::kCuda, input);
    CHECK(folder.has_results_of(clean));
    CHECK_FALSE(exists(folder / kTrustedCheckpointFile));
}

TEST_CASE("while minimising, a card's passing fault leaves no trace, and a lasting one is blamed on it", "[faults]") {
    if (cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    Input input = short_run(4, 4, make_sample_system({.spacing = 0.6}));
    input.run.minimize_steps = 6;
    const RunFolder clean;
    clean.run(Backend::kCuda, input);
    for (const std::string fault : {"nan@4", "huge@4"}) {
        CAPTURE(fault);
        const RunFolder folder;
        {
            const InjectedFault lasting(fault + "+");
            CHECK_THROWS_WITH(folder.run(Backend::kCuda, input), Mentions("the card computes wrongly: at iteration 3"));
        }
        const InjectedFault passing(fault);
        folder.run(Backend::kCuda, input);
        CHECK_THAT(folder.log(), Mentions("the hardware slipped"));
        CHECK(folder.has_results_of(clean));
    }
}

TEST_CASE("compare accepts repeats and other trajectories, and nothing unsound or different", "[compare]") {
    const std::string settings = "timestep 2\nthermostat on\nthermostatdamping 20\nbarostat on\n";
    const Input input = short_run(300, 50, load_system("ala2", Files::kNative, settings).input);
    const RunFolder first;
    first.run(Backend::kCpu, input);
    const RunFolder second;
    const auto verdict = [&] {
        const Comparison comparison = compare_runs(first.path(), second.path());
        CHECK(comparison.agree == comparison.verdict.starts_with("Both runs are sound"));
        return comparison.verdict;
    };
    Input other = input;

    SECTION("other noise") {
        other.run.seed = GENERATE(2, 3);
        second.run(Backend::kCpu, other);
        CHECK_THAT(verdict(), Mentions("agree statistically"));
        CHECK(compare_runs(first / kTableFile, second / kTableFile).agree);
    }
    SECTION("another temperature") {
        other.physics.temperature = 345;
        second.run(Backend::kCpu, other);
        CHECK_THAT(verdict(), Mentions("mean temperature"));
    }
    SECTION("charges that are too large") {
        for (double& charge : other.topology.charges) charge *= 1.02;
        second.run(Backend::kCpu, other);
        CHECK_THAT(verdict(), Mentions("mean potential energy"));
    }
    SECTION("a copy, then spoilt") {
        const auto verdict_with = [&](const char* name, const auto& change) {
            copy(first.path(), second.path(),
                 std::filesystem::copy_options::overwrite_existing | std::filesystem::copy_options::recursive);
            std::string bytes = read_file(first / name);
            change(bytes);
            second.write(name, bytes);
            return verdict();
        };
        const auto last_row = [](const std::string& table) { return table.rfind("\n300,") + 1; };
        CHECK_THAT(verdict_with(kTableFile, [](std::string&) {}), Mentions("agree exactly"));
        CHECK_THAT(verdict_with(kTableFile, [&](std::string& table) { table.resize(last_row(table)); }),
                   Mentions("unsound"));
        CHECK_THAT(verdict_with(kTableFile, [&](std::string& table) { table.replace(last_row(table) + 4, 6, "nan"); }),
                   Mentions("unsound"));
        CHECK_THAT(verdict_with(kPositionsFile, [](std::string& bytes) { bytes.resize(1000); }), Mentions("unsound"));
        for (const char* name : {kPositionsFile, kVelocitiesFile}) {
            CHECK_THAT(verdict_with(name, [](std::string& bytes) { std::fill_n(&bytes[4096], 20'000, '\0'); }),
                       Mentions("only zeros"));
        }
        CHECK_THAT(verdict_with(kVelocitiesFile, [](std::string& bytes) { bytes[100] ^= 1; }), Mentions("differs"));
        CHECK_THAT(verdict_with("output.xtc", [](std::string& bytes) { bytes.resize(bytes.size() / 2); }),
                   Mentions("differs"));
    }
}
