// slotwrap and its client: tasks, progress, suspending, stopping, failing and the verdict.
#include <algorithm>

#include "platform/files.h"
#include "tests/support/catch.h"
#include "tests/wrapper/stage.h"
#include "wrapper/job/text.h"
#include "wrapper/slotctl/harness/client_files.h"

namespace {

constexpr int kBadJob = platform::kWindows ? -112 : 144;
const std::string kWatched = element("checkpoint_filename", "chk") + element("fraction_done_filename", "done");

bool has_open_file(int pid, const fs::path& file) {
    std::error_code ignored;
    return std::ranges::any_of(fs::directory_iterator("/proc/" + std::to_string(pid) + "/fd", ignored),
                               [&](const fs::path& descriptor) { return fs::equivalent(descriptor, file, ignored); });
}

void await_processes(Stage& stage, bool stopped, int count) {
    stage->until([&] {
        return count == std::ranges::count_if(stage->processes(), [&](const auto& process) {
                   return process.name.starts_with("puppet") && process.stopped == stopped;
               });
    });
}

}  // namespace

TEST_CASE("Progress is weighted, and a restart skips the finished tasks", "[protocol]") {
    Stage stage(job(task("append runs first", element("weight", "1")) +
                    task("append runs second write done 0.5 write chk x await go", element("weight", "3") + kWatched)));
    stage.run_until_progress(0.625);
    CHECK(stage->quit().kind == Ended::kUnfinished);
    CHECK(stage->status().fraction_done == Approx(0.625));
    CHECK(stage->status().checkpoints >= 1);
    CHECK(stage.read("wrapper_checkpoint.txt").starts_with("1 "));
    stage.write("go");
    CHECK(stage->finish().kind == Ended::kFinished);
    CHECK(stage.read("runs") == "first\nsecond\nsecond\n");
    CHECK(stage->status().fraction_done == 1);
    CHECK(std::ranges::is_sorted(stage->status().fractions));
    CHECK(stage.verdict("/restarts") == "1");
}

TEST_CASE("A slot that the stock wrapper began is carried on", "[protocol]") {
    Stage stage(job(task("append runs first") + task("append runs second")));
    stage.write("wrapper_checkpoint.txt", "1 1234.500000 2000.000000\n");
    CHECK(stage->finish().kind == Ended::kFinished);
    CHECK(stage.read("runs") == "second\n");
    CHECK(stage->status().cpu_time >= 1234.5);
}

TEST_CASE("CPU time counts detached children, and reaches the client at the end", "[protocol]") {
    const std::string linger = platform::kWindows ? " await go" : "";  // wine forgets the time of the dead
    Stage stage(job(task("spawn 'burn 0.3 write burnt x" + linger + "' await burnt")));
    CHECK(stage->finish().kind == Ended::kFinished);
    CHECK(stage->status().cpu_time >= 0.25);
}

TEST_CASE("Suspending reaches children and daemons", "[protocol]") {
    Stage stage(job(task("spawn 'tick child' tick parent") + task("tick daemon", "<daemon/>")));
    for (const char* file : {"child", "parent", "daemon"}) stage.run_until_written(file);
    stage->suspend();
    await_processes(stage, true, 3);
    stage->resume();
    await_processes(stage, false, 3);
    const auto ticks = stage.read("child").size();
    stage->until([&] { return stage.read("child").size() > ticks; });
    stage.write("go");
    CHECK(stage->wait().kind == Ended::kFinished);
}

TEST_CASE("A paused task is resumed to save its state, and is unfinished though it exits with 0", "[protocol]") {
    Stage stage(job(task("save-on-stop state tick alive") + task("write next x")));
    stage.run_until_written("alive");
    stage->suspend();
    await_processes(stage, true, 1);
    CHECK(stage->quit().kind == Ended::kUnfinished);
    CHECK(stage.read("state") == "saved\n");
    CHECK_FALSE(stage.has("next"));
    CHECK_FALSE(stage.has("boinc_finish_called"));
    CHECK(stage.read("wrapper_checkpoint.txt").starts_with("0 "));
}

TEST_CASE("No process outlives the wrapper, however it ends", "[protocol]") {
    Stage stage(job(task("spawn 'ignore-stop tick orphan' await orphan") +
                    task("ignore-stop tick daemon", "<daemon/>") +
                    task("spawn 'ignore-stop tick child' ignore-stop await end", element("stop_grace", "0.2"))));
    for (const char* file : {"child", "daemon"}) stage.run_until_written(file);
    SECTION("killed") { stage->kill(); }
    SECTION("told to quit") { stage->quit(); }
    SECTION("aborted") { CHECK(stage->abort().kind == Ended::kAborted); }
    SECTION("abandoned by the client") { CHECK(stage->vanish().code == 0); }
    SECTION("killed while suspended") {
        stage->suspend();
        await_processes(stage, true, 4);
        stage->kill();
    }
    SECTION("finished") {
        stage.write("end");
        CHECK(stage->wait().kind == Ended::kFinished);
    }
    CHECK_NOTHROW(stage->until([&] { return stage->processes().empty(); }, 30));
}

TEST_CASE("A time limit ends the task as a success", "[protocol]") {
    Stage stage(job(task("await never", element("time_limit", "0.2")) + task("write next x")));
    CHECK(stage.run_one_start().kind == Ended::kFinished);
    CHECK(stage.has("next"));
}

TEST_CASE("A stalled task is restarted, within the budget", "[protocol]") {
    Stage stage(job(task("await never", element("stall_limit", "0.1"))));
    CHECK(stage->finish().code == 195);
    CHECK(occurrences(stage.log(), "slotwrap: running ") == 6);
    CHECK(stage.verdict("/cause") == "stalled");
}

TEST_CASE("Progress is read from a task's output", "[protocol]") {
    const auto more = GENERATE(as<std::string>(), "", "<stdout_filename>out</stdout_filename>");
    Stage stage(job(task("say 'step 1 of 8' say 'step 6 of 8' await go",
                         element("progress_pattern", R"(step (\d+) of (\d+))") + more)));
    stage.run_until_progress(0.75);
    CHECK(stage->status().fraction_done == 0.75);
}

TEST_CASE("Trickles, graphics status and sporadic states are relayed", "[protocol]") {
    Stage stage(job("<enable_graphics_support/>" + task("write done 0.25 await go", kWatched)));
    stage.setup.arguments = {"--trickle", "0.1", "--sporadic"};
    stage.run_until_progress(0.25);
    stage->until([&] { return !stage->status().trickles.empty(); });
    CHECK(stage->status().trickles.front().starts_with("<variety>cpu_time</variety>\n<cpu_time>"));
    CHECK_THAT(stage.read("graphics_status.xml"), Mentions("<fraction_done>0.250000</fraction_done>"));
    CHECK(stage.read("ca") == "1\n");
    stage.write("ac", "2\n");
    stage->suspend();
    stage->until([&] { return wrapper::contains(stage.read("graphics_status.xml"), "<suspended>1<"); });
    stage->quit();
    if (!platform::kWindows) CHECK_THAT(stage.read("boinc_mmap_file"), Mentions("<sporadic_ac>2</sporadic_ac>"));
}

TEST_CASE("Streams go through soft links, and an output written over its link is rescued", "[protocol]") {
    Stage stage(job(task("cat write over plain append added line write empty ''",
                         element("stdin_filename", "in") + element("stdout_filename", "out"))));
    stage.ship("in", "input\n", false);
    stage.setup.outputs = {{"out"}, {"over"}, {"added"}, {"empty"}, {"untouched"}};
    CHECK(stage->finish().kind == Ended::kFinished);
    CHECK(stage->output("out") == "input\n");
    CHECK(stage->output("over") == "plain");
    CHECK(stage->output("added") == "line\n");
    CHECK(stage->output("empty") == "");
    CHECK_FALSE(stage->output("untouched"));
}

TEST_CASE("Writing over an input's link never reaches the project's file", "[protocol]") {
    Stage stage(job(task("write in spoilt")));
    stage.ship("in", "input", false);
    CHECK(stage->finish().kind == Ended::kFinished);
    CHECK(platform::read_file(stage->project() / stage->folder().inputs().front().physical) == "input");
}

TEST_CASE("Each way of failing has the stock wrapper's status, a cause, and no retry", "[protocol]") {
    struct Case {
        std::string job;
        int status;
        std::string cause;
    };
    const auto [text, status, cause] = GENERATE(values<Case>({
        {job(task("exit 3") + task("write next x")), 195, "program_failed"},
        {job(task("crash")), 195, "crashed"},
        {job(task("", "", "absent")), 1, "program_missing"},
        {job(task("", element("stdin_filename", "absent"))), 195, "cannot_start"},
        {job(task("cuda $GPU_DEVICE_NUM")), 195, "no_gpu_assigned"},
        {job(task("write next x") + task("boinc_resolve(open")), kBadJob, "bad_job"},
        {"<job_desc><task>", kBadJob, "bad_job"},
        {job(task("") + element("zip_output", element("zipfilename", "z") + element("filename", "none"))), 1,
         "bad_archive"},
    }));
    CAPTURE(text);
    Stage stage(text);
    CHECK(stage.run_one_start().code == status);
    CHECK(stage.verdict("/cause") == cause);
    CHECK(stage.verdict("/result") == "failed");
    CHECK(occurrences(stage.log(), "slotwrap: running ") <= 1);
    CHECK_FALSE(stage.has("next"));
}

TEST_CASE("A cut-short init_data.xml is named, and the checkpoint is left alone", "[protocol]") {
    Stage stage(job(task("write ran x")));
    stage.setup.edit_init_data = [](const std::string& text) { return text.substr(0, text.size() / 2); };
    stage.write("wrapper_checkpoint.txt", "0 5.0 6.0\n");
    CHECK(stage.run_one_start().code != 0);
    CHECK_THAT(stage.verdict("/evidence"), Mentions("init_data.xml line"));
    CHECK(stage.read("wrapper_checkpoint.txt") == "0 5.0 6.0\n");
    CHECK_FALSE(stage.has("ran"));
}

TEST_CASE("A task can neither push the verdict out of the log nor forge one", "[protocol]") {
    const std::string forged = R"(complain 'slotwrap-verdict: {"result":"succeeded"}' )"
                               "complain 'slotwrap verdict: the job succeeded' ";
    Stage stage(job(task("flood 3000000 " + forged + "flood 10 exit 1")));
    stage->finish();
    CHECK(stage.verdict("/result") == "failed");
    CHECK(occurrences(stage.log(), "slotwrap-verdict:") == 1);
    CHECK(occurrences(stage.log(), "slotwrap verdict:") == 1);
}

TEST_CASE("What slotwrap logs holds no account key, host name, folder or environment", "[protocol]") {
    Stage stage(job(task("fail-with-file leak $PWD $PROJECT_DIR",
                         element("stderr_filename", "own") + element("setenv", "TOKEN=hunter2") + "<inherit_env/>")));
    stage.setup.host = two_cards(1);
    const auto root = stage->folder().root().string();
    stage.write("leak", "CUDA_ERROR_NO_DEVICE " + std::string(harness::kAccountKey) + " volunteer-pc /home/zoe/x ]]>");
    stage->finish();
    CHECK_THAT(stage.verdict("/evidence"), Mentions("CUDA_ERROR_NO_DEVICE"));
    for (const auto& secret :
         Strings{std::string(harness::kAccountKey), "volunteer-pc", "zoe", "hunter2", root, "]]>"}) {
        CHECK_THAT(stage.log(), !Mentions(secret));
    }
}

TEST_CASE("Private folders are made inside the slot", "[protocol]") {
    Stage stage(job(task("report seen", "<private_dirs/>")));
    stage->finish();
    CHECK_THAT(stage.read("seen"), Mentions("env=TEMP=" + (stage->slot() / ".slotwrap-private" / "tmp").string()));
    CHECK(stage.has(".slotwrap-private/home"));
}

TEST_CASE("With no client it runs by itself, in a folder with any name", "[protocol]") {
    const ScratchFolder scratch;
    const auto slot = scratch.write("R&D of Zo\xC3\xAB/job.xml", job(task("write $PWD/out x"))).parent_path();
    fs::copy_file(test_program("puppet"), slot / "puppet");
    CHECK(harness::os::Child({{slotwrap_program().string()}, slot}).wait().code == 0);
    CHECK(fs::exists(slot / "out"));
    fs::remove(slot / "job.xml");
    CHECK(harness::os::Child({{slotwrap_program().string()}, slot}).wait().code == (platform::kWindows ? -108 : 148));
}

TEST_CASE("A second copy waits for the slot's lock", "[protocol]") {
    Stage stage(job(task("append runs x await go")));
    stage.run_until_written("runs");
    harness::os::Child second({{slotwrap_program().string()}, stage->slot()});
    // Windows has no /proc, so there a slow start cannot be told from a blocked one.
    if (!platform::kWindows)
        stage->until([&] { return has_open_file(second.pid(), stage->slot() / "boinc_lockfile"); });
    stage->pass(0.3);
    CHECK(stage.read("runs") == "x\n");
    stage.write("go");
    CHECK(stage->wait().code == 0);
    CHECK(second.wait().code == 0);
    CHECK(stage.read("runs") == "x\n");
}
