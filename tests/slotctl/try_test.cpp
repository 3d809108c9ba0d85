// Whole tasks under a client: slotctl try, its rehearsal, and the main job.
#include <algorithm>
#include <csignal>

#include "tests/slotctl/slotctl.h"
#include "wrapper/job/text.h"
#include "wrapper/slotctl/harness/trial.h"

namespace fs = std::filesystem;
using harness::Exit;

namespace {

constexpr std::array kSlotmdOutputs{"output.csv", "output.xtc", "output.coor", "output.vel", "output.xsc"};

std::string faults_in(const Json& rehearsal, const std::string& scenario) {
    return item_with(rehearsal["scenarios"], "name", scenario).at("faults").dump();
}

// Four of the five ways to lose GPU work; `check` finds the fifth, OpenCL's numbering.
void require_failures_exposed(const Desk& desk, Words command) {
    command.insert(command.end(),
                   {"--cards", kTwoCards, "--rehearse", "--only", "replaced-card,assigned-card,gpu-fault,old-library"});
    const auto rehearsal = desk.json(command);
    CHECK(rehearsal["ok"] == false);
    CHECK(faults_in(rehearsal, "undisturbed") == "[]");
    CHECK_THAT(faults_in(rehearsal, "replaced-card"), Mentions("failed with status 195"));
    CHECK_THAT(faults_in(rehearsal, "assigned-card"), Mentions("given device 1, and runs on device 0"));
    CHECK_THAT(faults_in(rehearsal, "gpu-fault"), Mentions("failed with status 195"));
    CHECK_THAT(faults_in(rehearsal, "old-library"), Mentions("loaded the project folder's liblegacy.so"));
}

// The shipped job file and the peptide, with twelve frames.
harness::Setup main_job(int frame_steps) {
    const auto sample = kBuild / "share/slotwrap/samples/slotmd";
    auto input = platform::read_file(sample / "input");
    input = wrapper::replace_all(input, " 500\n", ' ' + std::to_string(frame_steps) + '\n');
    input = wrapper::replace_all(input, " 10000\n", ' ' + std::to_string(12 * frame_steps) + '\n');
    harness::Setup setup{.wrapper = kBuild / "bin/slotwrap",
                         .files = {{"job.xml", fs::path(SLOTWRAP_SOURCE_DIR "/job_specs/slotmd.xml")},
                                   {"slotmd", kBuild / "bin/slotmd"}},
                         .inputs = {{"input", input, true}},
                         .outputs = {{"slotmd.log", true}}};
    for (const char* name : {"system.prmtop.gz", "system.rst7.gz"}) setup.inputs.push_back({name, sample / name, true});
    for (const char* name : kSlotmdOutputs) setup.outputs.push_back({name, true});
    return setup;
}

void finish_into(const Desk& desk, const fs::path& folder, harness::Trial& trial) {
    const auto exit = trial.finish(600);
    INFO(trial.stderr_text());
    REQUIRE(exit.kind == Exit::Kind::kFinished);
    for (const auto& output : trial.setup().outputs)
        desk.write(folder / output.name, trial.output(output.name).value());
}

// Leaves the outputs in whole/ and restarted/.
void run_whole_and_restarted(const Desk& desk, const harness::Setup& setup, std::optional<int> second_device) {
    finish_into(desk, "whole", *harness::pretend_trial(desk / "first", setup));

    const auto trial = harness::real_trial(desk / "second", setup);
    trial->start();
    const auto table = trial->slot() / "output.csv";
    trial->until([&] { return fs::exists(table) && std::ranges::count(platform::read_file(table), '\n') > 2; }, 600);
    // The client takes a second or more to ask. Held until then, so short a run cannot end first.
    for (const auto& process : trial->processes()) {
        if (process.name.starts_with("slotmd")) kill(process.pid, SIGSTOP);
    }
    REQUIRE(trial->quit().kind == Exit::Kind::kUnfinished);
    trial->host().device = second_device;
    finish_into(desk, "restarted", *trial);
    CHECK(trial->status().starts == 2);
    CHECK_THAT(desk.read("restarted/slotmd.log"), Mentions("Resuming from step ") && !Mentions("Resuming from step 0"));
}

std::vector<double> total_energies(const std::string& table) {
    const auto rows = wrapper::split(table, "\n");
    const auto names = wrapper::split(rows.at(0), ",");
    const auto column = std::ranges::find(names, "total_kj_mol") - names.begin();
    std::vector<double> energies;
    for (std::size_t i = 1; i < rows.size(); ++i)
        energies.push_back(std::stod(wrapper::split(rows[i], ",").at(column)));
    return energies;
}

}  // namespace

TEST_CASE("under the real client, slotmd goes on from one card to another", "[main-job]") {
    if (const auto obstacle = harness::real_client_obstacle()) SKIP_TEST(*obstacle);
    const Desk desk;
    if (desk.run({"sh", "-c", "slotmd --version | grep -q sm_"}).status != 0)
        SKIP_TEST("slotmd was built without CUDA");
    auto setup = main_job(2);
    setup.host = {0, harness::parse_cards("RTX 2080:75,RTX 3080:86"), kBuild / "standin"};
    run_whole_and_restarted(desk, setup, 1);

    const auto log = desk.read("restarted/slotmd.log");
    const auto resumed = log.find("Resuming");
    CHECK_THAT(log.substr(0, resumed), Mentions("RTX 3080") && !Mentions("RTX 2080"));
    CHECK_THAT(log.substr(resumed), Mentions("RTX 2080") && !Mentions("RTX 3080"));
    CHECK(desk.run({"sh", "-c", "slotmd compare whole restarted"}).status == 0);
    // In 0.1 ps rounding cannot grow to 1e-5 of the energy, while other noise or a lost step would be 1e-3.
    const auto whole = total_energies(desk.read("whole/output.csv"));
    const auto restarted = total_energies(desk.read("restarted/output.csv"));
    REQUIRE(whole.size() == 12);
    REQUIRE(restarted.size() == 12);
    for (std::size_t i = 0; i < whole.size(); ++i) CHECK(restarted[i] == Approx(whole[i]).epsilon(1e-5));
}

TEST_CASE("under the real client, a restart on the CPU changes no byte", "[main-job]") {
    if (const auto obstacle = harness::real_client_obstacle()) SKIP_TEST(*obstacle);
    const Desk desk;
    run_whole_and_restarted(desk, main_job(250), std::nullopt);
    for (const std::string name : kSlotmdOutputs) {
        CAPTURE(name);
        CHECK((desk.read("whole/" + name) == desk.read("restarted/" + name)));
    }
}

TEST_CASE("try takes its steps, and saves the outputs", "[try]") {
    const Desk desk;
    desk.write_legacy_app(40);
    const auto report = desk.json({"try", "app", "--cards", kTwoCards, "--out", "out", "--do", "5%", "--do", "suspend",
                                   "--do", "resume", "--do", "restart=1", "--do", "15%", "--do", "kill"});
    INFO(report.dump(1));
    CHECK(report["ok"] == true);
    CHECK(report["starts"] == 3);
    CHECK_THAT(report["events"].dump(), Mentions("started on device 0") && Mentions("started on device 1"));
    CHECK(desk.read("out/result") == "238");
    CHECK_THAT(desk.read("out/stderr.txt"), Mentions("the job succeeded"));
}

TEST_CASE("try says what the project would object to", "[try]") {
    const Desk desk;
    desk.write("app/copy", "#!/bin/sh\ncp \"$1\" out\n");
    desk.write_job("<application>copy</application><command_line>in</command_line>");
    desk.write("app/app.xml", R"(<app><output max_size="5">out</output><output optional="yes">no</output></app>)");
    desk.write("app/sample/in", "small");
    desk.write("big", "too long");
    CHECK(desk.json({"try", "app"})["output_bytes"] == Json{{"out", 5}, {"no", nullptr}});
    CHECK_THAT(desk.slotctl({"try", "app", "--input", "in=big"}).out, Mentions("out is over its max_size"));
    CHECK_THAT(desk.slotctl({"try", "app", "--output", "other"}).out, Mentions("other was not made"));
    CHECK_THAT(desk.slotctl({"try", "app", "--disk-bound", "10"}).out, Mentions("over the disk bound"));
    CHECK_THAT(desk.slotctl({"try", "app", "--do", "99s", "--do", "kill"}).out, Mentions("ended before all the steps"));
    CHECK_THAT(desk.slotctl({"try", "app", "--do", "soon"}).err, Mentions("a step is 10s"));
    CHECK_THAT(desk.slotctl({"try", "app", "--do", "restart=1"}).err, Mentions("this is a CPU task"));
    CHECK_THAT(desk.slotctl({"try", "app", "--keep", "app"}).err, Mentions("is not empty"));
}

TEST_CASE("a rehearsal finds a program that loses or repeats its work", "[try]") {
    const Desk desk;
    // The rehearsal quits at a reported 0.4. Progress stays there, or the restart could report a later, stale value.
    desk.write("app/count", "#!/bin/sh\nfor i in $(seq 4); do echo $i; sleep 0.4; echo 0.$i >done; done\nsleep 3\n");
    desk.write_job(
        "<application>count</application><stdout_filename>out</stdout_filename>"
        "<fraction_done_filename>done</fraction_done_filename>");
    const auto rehearsal = desk.json({"try", "app", "--rehearse", "--only", "quit,gpu-fault"});
    CHECK_THAT(faults_in(rehearsal, "quit"), Mentions("out differs from the undisturbed run's"));
    CHECK(item_with(rehearsal["scenarios"], "name", "quit")["lost_seconds"] > 0);
    CHECK(item_with(rehearsal["scenarios"], "name", "gpu-fault")["skipped"] == "it is a CPU task");
}

TEST_CASE("a rehearsal works under the real client", "[real-rehearsal]") {
    if (const auto obstacle = harness::real_client_obstacle()) SKIP_TEST(*obstacle);
    const Desk desk;
    desk.write_legacy_app(70);
    const auto printed =
        desk.slotctl({"try", "app", "--client", "--cards", kTwoCards, "--rehearse", "--only", "other-card"});
    CHECK_THAT(printed.out + printed.err, Mentions("other-card   yes") && Mentions("same") && Mentions("No faults."));
}

TEST_CASE("an unmodified program survives a whole rehearsal under slotwrap", "[rehearse]") {
    const Desk desk;
    desk.write_legacy_app(30);
    const auto rehearsal = desk.json({"try", "app", "--cards", kTwoCards, "--rehearse"});
    INFO(rehearsal.dump(1));
    CHECK(rehearsal["ok"] == true);
    REQUIRE(rehearsal["scenarios"].size() == 11);
    for (const auto& scene : rehearsal["scenarios"]) {
        CHECK(scene.at("survived") == true);
        CHECK((scene["name"] == "undisturbed" || scene["outputs"] == "same"));
    }
}

TEST_CASE("a rehearsal exposes each failure once slotwrap's cures are off", "[try]") {
    const Desk desk;
    desk.write_legacy_app(30, "<leave_alone>device libraries caches leases retries</leave_alone>");
    require_failures_exposed(desk, {"try", "app"});
}

// `./dev acceptance stock` builds the wrapper and runs this.
TEST_CASE("a rehearsal exposes each failure under the stock wrapper", "[.stock]") {
    const char* const stock = std::getenv("STOCK_WRAPPER");
    REQUIRE(stock != nullptr);
    const Desk desk;
    desk.write_legacy_app(60);
    require_failures_exposed(desk, {"try", "app", "--wrapper", stock});
    CHECK_THAT(
        faults_in(desk.json({"try", "app", "--wrapper", stock, "--cards", kTwoCards, "--rehearse", "--only", "kill"}),
                  "kill"),
        Mentions("two copies share the slot"));

    desk.slotctl({"try", "app", "--wrapper", stock, "--cards", kTwoCards, "--client", "--out", "good"});
    desk.write("app/sample/5f0c1ab97e2d4c68", "for another card");
    desk.slotctl({"try", "app", "--wrapper", stock, "--cards", kTwoCards, "--client", "--out", "bad"});
    CHECK(desk.json({"explain", "good/stderr.txt"})["logs"][0]["cause"] == "succeeded");
    CHECK(desk.json({"explain", "bad/stderr.txt"})["logs"][0]["cause"] == "no_code_for_card");
}
