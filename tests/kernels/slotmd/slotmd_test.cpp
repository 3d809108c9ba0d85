// The slotmd program, as a user or a wrapper runs it.
#include <fmt/core.h>

#include <chrono>
#include <map>
#include <random>
#include <sstream>
#include <thread>

#include "kernels/cuda/cuda_engine.h"
#include "kernels/simulation/checkpoint.h"
#include "kernels/simulation/finished_run.h"
#include "kernels/simulation/stopwatch.h"
#include "platform/files.h"
#include "tests/kernels/systems.h"
#include "tests/support/catch.h"
#include "tests/support/scratch_folder.h"
#include "wrapper/process/process_tree.h"

namespace fs = std::filesystem;
using platform::read_file;

namespace {

using Arguments = std::vector<std::string>;
using Contents = std::map<std::string, std::string>;

const Arguments kRunOnCpu = {"run", "input", "--cpu", "--threads", "1"};
const Arguments kRunOnCard = {"run", "input", "--device", "0", "--threads", "1"};

// Frames and volume moves fall both on and off the steps that rebuild the pair lists.
std::string run_file(int steps, const std::string& more = "") {
    return run_file_lines("ala2") +
           fmt::format("thermostat on\nbarostat on\nseed 7\ntrajectoryperiod 75\nrun {}\n{}", steps, more);
}

struct Outcome {
    int status;
    std::string out, err;

    void check_error(int expected, const std::string& cause) const {
        INFO(err);
        CHECK(status == expected);
        CHECK(err.starts_with("slotmd: error: "));
        CHECK(std::ranges::count(err, '\n') == 1);
        CHECK_THAT(err, Mentions(cause));
    }
};

class Slot : public ScratchFolder {
public:
    explicit Slot(const std::string& input) { write("input", input); }

    wrapper::ProcessSpec spec(Arguments arguments) const {
        wrapper::ProcessSpec spec;
        spec.program = SLOTWRAP_BUILD_DIR "/bin/slotmd";
        arguments.insert(arguments.begin(), spec.program.string());
        spec.arguments = arguments;
        spec.environment = environment;
        spec.folder = path();
        spec.stdout_file = streams_.write("out", "");
        spec.stderr_file = streams_.write("err", "");
        return spec;
    }

    Outcome outcome(wrapper::ProcessTree& process) const {
        REQUIRE(process.wait_for_exit(600));
        CHECK(process.exit_status()->signal == 0);
        return {process.exit_status()->code, read_file(streams_ / "out"), read_file(streams_ / "err")};
    }

    Outcome slotmd(const Arguments& arguments = kRunOnCpu) const {
        wrapper::ProcessTree process(spec(arguments));
        return outcome(process);
    }

    // Returns the log.
    std::string succeed(const Arguments& arguments = kRunOnCpu) const {
        const Outcome outcome = slotmd(arguments);
        INFO(outcome.err);
        REQUIRE(outcome.status == 0);
        return outcome.out;
    }

    void wait_for_log(const std::string& text) const {
        const md::Stopwatch watch;
        while (read_file(streams_ / "out").find(text) == std::string::npos) {
            if (watch.seconds() > 300) FAIL("the log never said " << text);
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }

    // As digests, which keep a failure's message short.
    Contents files(const std::string& prefix = "output.") const {
        Contents contents;
        for (const fs::path& file : fs::directory_iterator(path())) {
            const std::string name = file.filename().string();
            if (name.starts_with(prefix)) contents[name] = std::to_string(std::hash<std::string>()(read_file(file)));
        }
        return contents;
    }

    void flip_a_bit(const std::string& name) const {
        std::string bytes = read_file(*this / name);
        bytes[bytes.size() / 2] ^= 4;
        write(name, bytes);
    }

    std::vector<md::TableRow> rows() const { return md::read_finished_run(path()).rows; }

    wrapper::Environment environment = {{"LD_LIBRARY_PATH", SLOTWRAP_BUILD_DIR "/standin"},
                                        {"STANDIN_GPUS", "RTX 3080:86,RTX 2060:75"}};

private:
    ScratchFolder streams_;
};

Contents undisturbed(const std::string& input) {
    const Slot slot(input);
    slot.succeed();
    REQUIRE(slot.files().size() == 5);
    return slot.files();
}

double json_number(const std::string& json, std::string_view key) {
    const std::string label = fmt::format("\"{}\": ", key);
    REQUIRE_THAT(json, Mentions(label));
    return std::stod(json.substr(json.find(label) + label.size()));
}

}  // namespace

TEST_CASE("energy prints the reference's terms and writes its forces", "[commands]") {
    const Slot slot(run_file_lines("pep_opc_oct"));
    const md::Evaluation expected = load_system("pep_opc_oct").expected;
    const std::string json = slot.succeed({"energy", "input", "--cpu", "--json", "--forces", "forces.txt"});
    const double total = md::total(expected.energies);
    CHECK(json_number(json, "total") == Approx(total).epsilon(3e-4));
    CHECK(json_number(json, "cmap") == Approx(expected.energies[md::kCmap]).margin(0.01));
    std::vector<md::Vec3> forces;
    std::istringstream rows(read_file(slot / "forces.txt"));
    for (md::Vec3 force{}; rows >> force.x >> force.y >> force.z;) forces.push_back(force);
    REQUIRE(forces.size() == expected.forces.size());
    CHECK(relative_force_error(forces, expected.forces) < 1.5e-3);
}

TEST_CASE("bench times a tiled cell and leaves no files", "[commands]") {
    const Slot slot(run_file(10));
    const std::string json =
        slot.succeed({"bench", "input", "--cpu", "--replicate", "1,2,1", "--seconds", "0", "--json"});
    CHECK(json_number(json, "atoms") == 2 * 2203);
    CHECK(json_number(json, "ns_per_day") > 0);
    CHECK(slot.files("").size() == 1);
}

TEST_CASE("the log holds ACEMD's table, with the same rows as output.csv", "[commands]") {
    const Slot slot(run_file(100));
    std::istringstream log(slot.succeed());
    std::vector<std::vector<double>> table;
    for (std::string line; std::getline(log, line);) {
        if (line.starts_with('#') || line.starts_with('$')) continue;
        std::istringstream words(line);
        table.emplace_back(std::istream_iterator<double>(words), std::istream_iterator<double>());
    }
    const auto rows = slot.rows();
    REQUIRE(table.size() == 2);
    REQUIRE(rows.size() == 2);
    REQUIRE(table[1].size() == 16);
    CHECK(table[0][0] == 75);
    CHECK(table[1][1] == Approx(0.4));
    CHECK(std::accumulate(&table[1][2], &table[1][11], 0.0) == Approx(rows[1].potential / 4.184));
    CHECK(table[1][13] == Approx(rows[1].total / 4.184));
    CHECK(table[1][15] == Approx(1000 * rows[1].volume));
    CHECK(std::stod(read_file(slot / "progress")) == 1);
    CHECK(slot.succeed({"compare", ".", "."}) == "Both runs are sound, and they agree exactly\n");
    CHECK(slot.slotmd({"compare", ".", "input"}).status == 1);
    slot.slotmd({"compare", ".", "nowhere"}).check_error(2, "nowhere");
}

TEST_CASE("one run's final files start the next", "[commands]") {
    const Slot first(run_file(100));
    first.succeed();
    const Slot next(run_file(0, fmt::format("bincoordinates \"{0}/output.coor\"\nbinvelocities \"{0}/output.vel\"\n"
                                            "extendedsystem \"{0}/output.xsc\"\n",
                                            first.path().generic_string())));
    next.succeed();
    CHECK(next.rows().back().volume == first.rows().back().volume);
    CHECK(next.rows().back().temperature == Approx(first.rows().back().temperature).epsilon(1e-4));
    CHECK(next.rows().back().potential == Approx(first.rows().back().potential).epsilon(1e-4));
}

TEST_CASE("without a seed, runs differ, and each keeps its own across a restart", "[commands]") {
    const auto input = [](int steps) { return run_file_lines("ala2") + fmt::format("thermostat on\nrun {}\n", steps); };
    const Slot slot(input(10));
    slot.succeed();
    slot.write("input", input(20));
    const std::string log = slot.succeed();
    const auto seed = std::stoull(log.substr(log.find("; seed ") + 7));
    CHECK(slot.files() == undisturbed(input(20) + fmt::format("seed {}\n", seed)));
    CHECK(slot.files() != undisturbed(input(20)));
}

TEST_CASE("bad input gets one message that names it, and damages nothing", "[commands]") {
    const Slot slot(run_file(80));
    slot.succeed();
    const fs::path ala2 = *system_folder("ala2");
    const std::string prmtop = read_file(ala2 / "system.prmtop.gz");
    slot.write("short.prmtop.gz", prmtop.substr(0, prmtop.size() / 2));
    const auto naming = [](const fs::path& topology, const fs::path& coordinates) {
        return fmt::format("parmfile \"{}\"\ncoordinates \"{}\"\nrestart off\nrun 10\n", topology.generic_string(),
                           coordinates.generic_string());
    };
    const std::pair<std::string, std::string> cases[] = {
        {naming("absent.prmtop", ala2 / "system.rst7.gz"), "absent.prmtop"},
        {naming("short.prmtop.gz", ala2 / "system.rst7.gz"), "short.prmtop.gz"},
        {naming(ala2 / "system.prmtop.gz", *system_folder("water") / "system.rst7.gz"), "water/system.rst7.gz"},
        {naming(ala2 / "system.prmtop.gz", ala2 / "system.rst7.gz") + "cutoff 20\n", "cutoff"},
        {run_file(80, "restart off\ntrajectoryfile absent/out.xtc\n"), "absent/out.xtc"},
        {run_file(80, "plumedfile plumed.dat\n"), "plumedfile"},
        {run_file(200, "thermostattemperature 310\n"), "restart.chk is from other inputs"},
        {run_file(40), "is to end at step 40"}};
    for (const auto& [input, cause] : cases) {
        CAPTURE(input);
        slot.write("input", input);
        const Contents before = slot.files("");
        slot.slotmd().check_error(2, cause);
        CHECK(slot.files("") == before);
    }
    slot.slotmd({"run", "nowhere", "--cpu"}).check_error(2, "nowhere");
    slot.slotmd({"run", "input", "--cpu", "--device", "0"}).check_error(2, "--device");
    slot.slotmd({"run", "input", "--threads", "0"}).check_error(2, "--threads");
    slot.slotmd({"bench", "input", "--seconds", "nan"}).check_error(2, "--seconds");

    slot.write("input", run_file(10, "restart off\nthermostattemperature 310\n"));
    slot.succeed();
    CHECK(slot.rows().size() == 1);
}

TEST_CASE("a stop request ends in a checkpoint, and a second slotmd keeps out of the folder", "[restarts]") {
    const Slot slot(run_file(1'000'000));
    wrapper::ProcessTree process(slot.spec(kRunOnCpu));
    slot.wait_for_log("# Speed");
    const Slot intruder("");
    wrapper::ProcessSpec spec = intruder.spec(kRunOnCpu);
    spec.folder = slot.path();
    wrapper::ProcessTree second(spec);
    intruder.outcome(second).check_error(2, "another slotmd");

    process.ask_to_stop();
    const Outcome outcome = slot.outcome(process);
    const std::int64_t step = md::read_checkpoint(slot / "restart.chk").snapshot.state.step;
    outcome.check_error(75, fmt::format("stopped on request at step {},", step));
    CHECK(std::stod(read_file(slot / "progress")) < 1);

    const std::string input = run_file(static_cast<int>(step) + 33);
    slot.write("input", input);
    CHECK_THAT(slot.succeed(), Mentions(fmt::format("Resuming from step {}\n", step)));
    CHECK(slot.files() == undisturbed(input));
}

TEST_CASE("after being killed at any moment, a run ends with the files of an undisturbed one", "[restarts]") {
    const std::string format = GENERATE("xtc", "dcd");
    const std::string input = run_file(903, "minimize 40\ntrajectoryfile output." + format + "\n");
    Arguments arguments = kRunOnCpu;
    arguments.back() = format == "xtc" ? "1" : "2";
    const Slot clean(input);
    clean.succeed(arguments);

    const Slot slot(input);
    arguments.insert(arguments.end(), {"--checkpoint-period", "0"});
    std::mt19937 random(1);
    int interrupted_count = 0;
    for (int kill = 0; kill < 12; ++kill) {
        wrapper::ProcessTree process(slot.spec(arguments));
        slot.wait_for_log("; seed");
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 100'000));
        if (!process.wait_for_exit(0)) ++interrupted_count;
        process.kill();
    }
    CHECK(interrupted_count > 0);
    slot.succeed(arguments);
    CHECK(slot.files() == clean.files());
}

TEST_CASE("a damaged checkpoint or output gives way to the previous checkpoint", "[restarts]") {
    static const Contents expected = undisturbed(run_file(175));
    const Slot slot(run_file(150));
    slot.succeed();
    slot.write("input", run_file(175));
    SECTION("a flipped bit") { slot.flip_a_bit("restart.chk"); }
    SECTION("cut short") { fs::resize_file(slot / "restart.chk", GENERATE(0, 5000)); }
    SECTION("missing") { fs::remove(slot / "restart.chk"); }
    SECTION("a lost frame") { fs::resize_file(slot / "output.xtc", fs::file_size(slot / "output.xtc") - 10); }
    CHECK_THAT(slot.succeed(), Mentions("Resuming from step 75\n"));
    CHECK(slot.files() == expected);
}

TEST_CASE("with both checkpoints damaged, the results so far are left alone", "[restarts]") {
    const Slot slot(run_file(80));
    slot.succeed();
    slot.flip_a_bit("restart.chk");
    slot.flip_a_bit("restart.chk.bkp");
    const Contents before = slot.files("");
    slot.slotmd().check_error(2, "restart.chk is damaged");
    CHECK(slot.files("") == before);
}

TEST_CASE("another program's checkpoint is refused, and its folder left alone", "[restarts]") {
    const Slot slot(run_file(10, "restart on\n"));
    slot.write("restart.chk", "OpenMM Binary Checkpoint\n" + std::string(1000, 'x'));
    slot.write("output.xtc", std::string(1000, 'x'));
    const Contents before = slot.files("");
    slot.slotmd().check_error(2, "restart.chk is not slotmd's");
    CHECK(slot.files("") == before);
}

TEST_CASE("a cell that grows gets new Ewald settings, at the same step after a restart", "[restarts]") {
    const auto input = [](int steps) {
        return run_file(steps, "thermostattemperature 900\nthermostatdamping 20\ntimestep 3\n");
    };
    const Slot slot(input(100));
    slot.succeed();
    const md::Method first = md::read_checkpoint(slot / "restart.chk").method;
    // All but the last run end on a step where the mesh is reviewed.
    const int review = 250 - 250 % first.list_period;
    for (const int steps : {3 * review, 6 * review, 9 * review, 11 * review, 11 * review + 30}) {
        slot.write("input", input(steps));
        slot.succeed();
    }
    const md::Checkpoint last = md::read_checkpoint(slot / "restart.chk");
    CHECK(last.method != first);
    CHECK(slot.files() == undisturbed(read_file(slot / "input")));
}

TEST_CASE("`restart off` redoes a finished run, but not one that was cut off", "[restarts]") {
    const Slot slot(run_file(13, "restart off\n"));
    slot.succeed();
    CHECK_THAT(slot.succeed(), Mentions("overwriting"));
    fs::remove(slot / "output.xsc");
    CHECK_THAT(slot.succeed(), Mentions("Resuming"));
}

TEST_CASE("a write that fails for want of room loses nothing", "[restarts]") {
    const auto input = [](int steps) { return run_file(steps, "trajectoryfile output.dcd\n"); };
    const Slot slot(input(80));
    slot.succeed();
    slot.write("input", input(525));
    // A checkpoint is 260 blocks long, and a frame 52.
    for (const auto& [blocks, file] : {std::pair(200, "restart.chk"), std::pair(300, "output.dcd")}) {
        wrapper::ProcessSpec spec = slot.spec(kRunOnCpu);
        spec.program = "/bin/sh";
        spec.arguments.insert(spec.arguments.begin(),
                              {"sh", "-c", fmt::format("ulimit -f {}; exec \"$@\"", blocks), "sh"});
        wrapper::ProcessTree process(spec);
        slot.outcome(process).check_error(6, file);
    }
    slot.succeed();
    CHECK(slot.files() == undisturbed(input(525)));
}

// Never replace these files. A new format adds another.
TEST_CASE("a checkpoint of each format still resumes", "[restarts]") {
    const Slot slot(run_file(80));
    fs::copy_file(SLOTWRAP_SOURCE_DIR "/tests/data/checkpoints/format-1.chk", slot / "restart.chk");
    const md::Checkpoint checkpoint = md::read_checkpoint(slot / "restart.chk");
    CHECK(checkpoint.seed == 7);
    CHECK(checkpoint.outputs.frames == 1);
    CHECK(checkpoint.snapshot.barostat.move_sizes[0].trial_count == 3);
    CHECK(checkpoint.snapshot.barostat.volume == Approx(checkpoint.snapshot.state.box.volume()));
    CHECK_THAT(slot.succeed(), Mentions("Resuming from step 80\n"));
    // As the run that wrote it ended.
    CHECK(slot.rows().back().potential == Approx(-24210.1).epsilon(3e-4));
    CHECK(slot.rows().back().kinetic == Approx(8684.85).epsilon(1e-5));
}

TEST_CASE("a run moves between cards and the CPU, and stays on the same trajectory", "[cards]") {
    if (md::cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    const auto input = [](int steps) {
        return run_file_lines("ala2") + fmt::format("thermostat on\nseed 7\ntrajectoryperiod 2\nrun {}\n", steps);
    };
    const Slot slot(input(2));
    CHECK_THAT(slot.succeed({"run", "input"}), Mentions("RTX 3080"));
    slot.write("input", input(4));
    CHECK_THAT(slot.succeed({"run", "input", "--device", "1"}), Mentions("RTX 2060"));
    slot.write("input", input(6));
    CHECK_THAT(slot.succeed(), Mentions("Resuming from step 4\n"));
    const Slot on_cpu(input(6));
    on_cpu.succeed();
    CHECK(slot.rows().back().potential == Approx(on_cpu.rows().back().potential).epsilon(3e-4));
    CHECK(slot.rows().back().kinetic == Approx(on_cpu.rows().back().kinetic).epsilon(1e-3));
    CHECK_THAT(slot.succeed({"compare", ".", on_cpu.path().string()}), Mentions("agree statistically"));
}

TEST_CASE("each kind of trouble with a card has its exit status", "[cards]") {
    Slot slot(run_file(2));
    slot.slotmd({"run", "input", "--device", "2"}).check_error(5, "GPU 2");
    slot.slotmd({"run", "input", "--device", "GPU-00000000-0000-0000-0000-000000000000"}).check_error(5, "no GPU");
    slot.slotmd({"run", "input", "--device", "first"}).check_error(2, "first");
    if (md::cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    const std::tuple<const char*, int, const char*> cases[] = {{"launch@3", 4, "LAUNCH_FAILED"},
                                                               {"lost@3", 4, "UNKNOWN"},
                                                               {"memory@2", 4, "OUT_OF_MEMORY"},
                                                               {"no-binary@1+", 5, "RTX 3080"},
                                                               {"wrong@1+", 5, "computes wrongly"}};
    for (const auto& [fault, status, cause] : cases) {
        CAPTURE(fault);
        slot.environment["STANDIN_FAULT"] = fault;
        slot.slotmd(kRunOnCard).check_error(status, cause);
    }
    CHECK(slot.files("").size() == 1);
}

TEST_CASE("a GPU that the build has no code for is refused by name", "[cards]") {
    if (md::cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    Slot slot(run_file(2));
    slot.environment["STANDIN_GPUS"] = "GTX 680:30";
    slot.slotmd(kRunOnCard).check_error(5, "CUDA_ERROR_NO_BINARY_FOR_GPU");
    // It takes the PTX.
    slot.environment["STANDIN_GPUS"] = "Future GPU:990";
    CHECK_THAT(slot.succeed(kRunOnCard), Mentions("sm_990"));
}

TEST_CASE("only a large mesh needs cuFFT, and the error says so", "[cards]") {
    if (md::cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    const std::string long_cell = run_file_lines("ala2") + "boxsize 2000 31 27\nrun 0\n";
    Slot with_fault(long_cell);
    with_fault.environment["STANDIN_FAULT"] = "cufft@1";
    with_fault.slotmd(kRunOnCard).check_error(4, "EXEC_FAILED");

    // A cuFFT that cannot be loaded, wherever slotmd looks.
    Slot slot(long_cell);
    slot.environment["LD_AUDIT"] = SLOTWRAP_BUILD_DIR "/tests/bin/libhide_cufft.so";
    slot.slotmd(kRunOnCard).check_error(5, "cuFFT is needed only for a mesh with over 108 points");
    slot.write("input", run_file(2));
    slot.succeed(kRunOnCard);
}

TEST_CASE("selftest passes sound hardware and fails a card that slips", "[cards]") {
    Slot slot("");
    CHECK_THAT(slot.succeed({"selftest", "--cpu", "--minutes", "0.001"}), Mentions("processor computes correctly"));
    if (md::cuda_architectures().empty()) SKIP_TEST("built without CUDA");
    CHECK_THAT(slot.succeed({"selftest"}), Mentions("card computes correctly"));
    slot.environment["STANDIN_FAULT"] = "wrong@1";
    slot.slotmd({"selftest"}).check_error(5, "the card computes wrongly");
}
