// The commands that read an app folder without running it: check, pack and init.
#include <random>

#include "tests/slotctl/slotctl.h"

namespace fs = std::filesystem;
using namespace std::string_literals;

namespace {

constexpr auto kLinux = "x86_64-pc-linux-gnu";

// As "severity line: message".
std::string finding(const Json& report, const std::string& rule) {
    const auto found = item_with(report["findings"], "rule", rule);
    return found["severity"].get<std::string>() + ' ' + found["line"].dump() + ": " +
           found["message"].get<std::string>();
}

// The least that is a 64-bit PE file with an import table.
std::string windows_program(const Words& imports) {
    std::string bytes(0x600, '\0');
    const auto put = [&](std::size_t at, std::uint32_t value) { std::memcpy(&bytes[at], &value, sizeof value); };
    bytes.replace(0, 2, "MZ");
    put(0x3c, 0x40);
    put(0x40, 0x4550);
    put(0x44, 0x00018664);  // one section
    put(0x54, 240);         // the optional header's size
    put(0x58, 0x20b);
    put(0x58 + 108, 16);
    put(0x58 + 120, 0x1000);
    put(0x148 + 12, 0x1000);
    put(0x148 + 16, 0x400);
    put(0x148 + 20, 0x200);
    for (std::size_t i = 0; i < imports.size(); ++i) {
        put(0x200 + 20 * i + 12, 0x1200 + 64 * i);
        bytes.replace(0x400 + 64 * i, imports[i].size(), imports[i]);
    }
    return bytes;
}

Words pack_command(const std::string& out, const Words& more = {}, const std::string& platform = kLinux) {
    Words words{"pack", "app", "--app", "md", "--version", "1.02", "--platform", platform, "--out", out};
    words.insert(words.end(), more.begin(), more.end());
    return words;
}

std::string physical(const Json& report, const std::string& name) {
    return item_with(report["files"], "logical_name", name)["physical_name"];
}

}  // namespace

TEST_CASE("check prints the plan of a clean folder", "[check]") {
    const Desk desk;
    desk.write_legacy_app(5, R"(<device_args for="nvidia">--device $GPU_DEVICE_NUM</device_args>)");
    const auto report = desk.json({"check", "app", "--strict"});
    CHECK(report["ok"] == true);
    const auto& arguments = report["plan"][0]["arguments"];
    CHECK(Words(arguments.begin() + 1, arguments.end()) == Words{"5", "--device", "1"});
    CHECK(report["plan"][0]["libraries"] == Json::array({"liblegacy.so"}));
    CHECK(report["requirements"]["cuda"] == true);
    CHECK(desk.json({"check", "app", "--for", "cpu"})["plan"][0]["arguments"].size() == 2);
    CHECK_THAT(desk.slotctl({"check", "app"}).out,
               Mentions("legacy 5 --device 1\n") && Mentions("0 errors, 0 warnings"));
}

TEST_CASE("check names the line of each fault in a job file", "[check]") {
    const Desk desk;
    const auto report_on = [&](const std::string& elements) {
        desk.write_job("<application>a</application>\n" + elements);
        return desk.json({"check", "app/job.xml"});
    };
    CHECK_THAT(finding(report_on("<comand_line>x</comand_line>"), "misspelt"),
               Mentions("error 4: ") && Mentions("did you mean <command_line>?"));
    CHECK_THAT(finding(report_on("<checkpoint_file>x</checkpoint_file>"), "misspelt"),
               Mentions("<checkpoint_filename>?"));
    CHECK_THAT(finding(report_on("<colour>red</colour>"), "unknown-element"), Mentions("warning 4: "));
    CHECK_THAT(finding(report_on("\n<command_line>boinc_resolve(x</command_line>"), "refused"), Mentions("error 5: "));
    CHECK_THAT(finding(report_on("<multi_process>true</multi_process>"), "stock"), Mentions("warning 4: "));
    CHECK_THAT(finding(report_on(""), "no-checkpoint"), Mentions("warning 2: "));
    CHECK_THAT(finding(report_on(""), "no-progress"), Mentions("warning 2: "));
    CHECK(report_on("<time_limit>60</time_limit>")["findings"].empty());

    report_on("");
    CHECK(desk.slotctl({"check", "app/job.xml"}).status == 0);
    CHECK(desk.slotctl({"check", "app/job.xml", "--strict"}).status == 1);
    CHECK_THAT(desk.slotctl({"check", "none.xml"}).out, Mentions("none.xml: error: it cannot be read"));
}

TEST_CASE("check finds what is wrong with a folder", "[check]") {
    const Desk desk;
    desk.write_legacy_app(5);
    const auto says = [&](const char* rule) { return finding(desk.json({"check", "app"}), rule); };
    SECTION("a missing library") {
        fs::remove(desk / "app/liblegacy.so");
        CHECK_THAT(says("missing-library"), Mentions("error 0: it needs liblegacy.so"));
    }
    SECTION("a library under another name") {
        fs::rename(desk / "app/liblegacy.so", desk / "app/liblegacy.so.1.2");
        CHECK_THAT(says("missing-library"), Mentions("rename liblegacy.so.1.2"));
    }
    SECTION("a library where the loader does not look") {
        fs::create_directory(desk / "app/lib");
        fs::rename(desk / "app/liblegacy.so", desk / "app/lib/liblegacy.so");
        CHECK_THAT(says("library-path"), Mentions("does not look in lib/"));
    }
    SECTION("a program that is cut short") {
        fs::resize_file(desk / "app/legacy", 3000);
        CHECK_THAT(says("damaged"), Mentions("cut short"));
    }
    SECTION("a program under another name") {
        fs::rename(desk / "app/legacy", desk / "app/Legacy");
        CHECK_THAT(says("missing-program"), Mentions("error 3: ") && Mentions("did you mean Legacy?"));
    }
    SECTION("a script with Windows line ends") {
        desk.write("app/legacy", "#!/bin/sh\r\ntrue\r\n");
        CHECK_THAT(says("line-ends"), Mentions("error 1: "));
    }
    SECTION("a name that the client uses") {
        desk.write("app/stderr.txt", "");
        CHECK_THAT(says("name"), Mentions("'stderr.txt'"));
    }
    SECTION("a disk bound that leaves no room for the libraries") {
        desk.write("app/app.xml", "<app>\n<disk_bound>" + std::to_string(fs::file_size(desk / "app/legacy") + 2000) +
                                      "</disk_bound></app>");
        CHECK_THAT(says("disk-bound"), Mentions("warning 2: "));
        CHECK_THAT(finding(desk.json({"check", "app", "--disk-bound", "1 kB"}), "disk-bound"), Mentions("error"));
    }
    SECTION("a compare command that cannot run") {
        desk.write("app/app.xml", "<app><compare>diff\u00a0-r</compare></app>");
        CHECK_THAT(says("missing-program"), Mentions("<compare> runs"));
    }
    SECTION("a file of the app's, sought in the project folder") {
        desk.write_job("<application>$PROJECT_DIR/legacy</application><command_line>$PROJECT_DIR/other</command_line>");
        CHECK_THAT(says("project-path"), Mentions("error 2: ") && Mentions("write legacy"));
    }
    SECTION("a mistake in app.xml") {
        desk.write("app/app.xml", "<app>\n\n<disk_bound>1,5 GB</disk_bound></app>");
        CHECK_THAT(says("refused"), Mentions("error 3: '1,5 GB' is not a size"));
    }
    SECTION("a physical name that hides other versions' libraries") {
        desk.copy(kBuild / "bin/slotwrap", "app/slotwrap_1");
        desk.write("app/version.xml",
                   "<version>\n<file><physical_name>slotwrap_1</physical_name><main_program/></file>\n"
                   "<file><physical_name>liblegacy.so</physical_name></file>\n</version>");
        CHECK_THAT(says("hides-library"), Mentions("error 3: "));
    }
}

TEST_CASE("check looks inside the archives that a job unpacks", "[check]") {
    const Desk desk;
    desk.write_legacy_app(5);
    desk.write("app/job.xml",
               "<job_desc><unzip_input><zipfilename>a.zip</zipfilename></unzip_input>"
               "<task><application>legacy</application></task></job_desc>");
    const auto zip = [&](const std::string& names) {
        REQUIRE(desk.run({"sh", "-c", "cd app && cmake -E tar cf a.zip --format=zip " + names + " && rm legacy *.so"})
                    .status == 0);
        return desk.json({"check", "app"});
    };
    SECTION("complete") {
        const auto report = zip("legacy liblegacy.so");
        CHECK(report["ok"] == true);
        CHECK(report["requirements"]["cuda"] == true);
    }
    SECTION("without the library") { CHECK_THAT(finding(zip("legacy"), "missing-library"), Mentions("error")); }
    SECTION("damaged") {
        desk.write("app/a.zip", "PK and no more");
        CHECK_THAT(finding(desk.json({"check", "app"}), "damaged"), Mentions("error"));
    }
}

TEST_CASE("check reads what slotmd needs from its binary", "[check]") {
    const Desk desk;
    REQUIRE(desk.slotctl({"init", "slotmd", "app"}).status == 0);
    const auto report = desk.json({"check", "app"});
    CHECK(report["ok"] == true);
    const auto& needs = report["requirements"];
    const auto newest = desk.run({"sh", "-c", "grep -aoE 'GLIBC_[0-9.]+' app/slotmd | sort -V | tail -n 1"}).out;
    CHECK("GLIBC_" + needs["glibc"].get<std::string>() + '\n' == newest);

    std::string code = "CUDA kernels:";
    for (const auto& architecture : needs["machine_code"]) code += " sm_" + architecture.dump();
    for (const auto& architecture : needs["ptx"]) code += " compute_" + architecture.dump();
    CHECK_THAT(desk.run({"app/slotmd", "--version"}).out,
               Mentions(needs["ptx"].empty() ? code + " none" : code + '\n'));
    if (needs["ptx"].empty()) return;

    CHECK_THAT(finding(report, "optional-library"),
               Mentions("libcufft.so.*") && Mentions("only for a mesh with over 108 points"));
    CHECK(desk.slotctl({"check", "app", "--strict"}).status == 0);
    desk.write("app/libcufft.so.11", "");
    CHECK_THAT(desk.slotctl({"check", "app"}).out, !Mentions("optional-library"));
    desk.json(pack_command("out", {"--plan-class", "cuda"}));
    const int oldest = needs["machine_code"][0];
    CHECK_THAT(desk.read("out/plan_class_spec.xml"),
               Mentions("<min_nvidia_compcap>" + std::to_string(oldest / 10 * 100 + oldest % 10)) &&
                   Mentions("<min_driver_version>") && !Mentions("max_nvidia_compcap"));
}

TEST_CASE("check warns of the stock wrapper's faults", "[check]") {
    const Desk desk;
    desk.write_legacy_app(5);
    desk.write("stock", "any other program");
    const Words command{"check", "app", "--wrapper", "stock"};
    CHECK_THAT(desk.slotctl(command).out, Mentions("every task runs on card 0") && Mentions("never retries") &&
                                              Mentions("with the PTX and checkpoint of the last") &&
                                              Mentions("any older liblegacy.so in the project folder"));
    desk.write("app/legacy", desk.read("app/liblegacy.so") + "libOpenCL.so.1\0"s);
    CHECK_THAT(finding(desk.json(command), "opencl-device"), Mentions("error"));
}

TEST_CASE("check survives damaged binaries", "[check]") {
    const Desk desk;
    desk.write_job("<application>0</application>");
    const Words originals{platform::read_file(kBuild / "tests/slotctl/liblegacy.so"), windows_program({"a.dll"})};
    std::mt19937 random(8);  // NOLINT(bugprone-random-generator-seed)
    for (int i = 0; i < 300; ++i) {
        auto bytes = originals[i % 2];
        for (int hit = 0; hit < 40; ++hit) bytes[4 + random() % 1400] = static_cast<char>(random());
        if (i % 5 == 0) bytes.resize(random() % bytes.size());
        desk.write("app/" + std::to_string(i), bytes);
    }
    CHECK_THAT(desk.json({"check", "app"})["findings"].dump(), Mentions("cut short or damaged"));
}

TEST_CASE("pack writes the same bytes for the same input, and a version that runs", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    desk.write("app/sample/start.dat", "input");
    desk.write("app/data/a table.txt", "table");
    const auto report = desk.json(pack_command("one", {"--plan-class", "cuda"}));
    const auto folder = "one/apps/md/1.02/"s + kLinux + "__cuda";
    REQUIRE(report["folder"] == folder);
    CHECK(report["version_number"] == 102);
    CHECK(desk.read(folder + '/' + physical(report, "slotwrap")) == platform::read_file(kBuild / "bin/slotwrap"));
    CHECK_THAT(desk.read("one/templates/md_in"), Mentions("<open_name>start.dat</open_name>"));
    CHECK_THAT(desk.read("one/templates/md_out"), Mentions("<open_name>result</open_name>"));
    CHECK_THAT(desk.read("one/plan_class_spec.xml"), Mentions("<gpu_type>nvidia</gpu_type>") && Mentions("<cuda/>"));
    CHECK_THAT(desk.read("one/anonymous/md/1.02/"s + kLinux + "__cuda/app_info.xml"),
               Mentions("<file_name>" + physical(report, "legacy")) && Mentions("<type>NVIDIA</type>"));

    fs::last_write_time(desk / "app/legacy", fs::file_time_type::clock::now() - std::chrono::hours(99));
    desk.json(pack_command("two", {"--plan-class", "cuda"}));
    CHECK(desk.run({"diff", "-r", "one", "two"}).status == 0);
    CHECK(desk.json({"check", folder})["ok"] == true);
    CHECK(desk.json({"try", folder, "--cards", kTwoCards, "--output", "result"})["ok"] == true);
}

TEST_CASE("pack never changes what the server may have taken", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    const auto first = desk.json(pack_command("out"));
    desk.write("app/liblegacy.so", desk.read("app/liblegacy.so") + "changed");
    CHECK_THAT(desk.slotctl(pack_command("out")).err, Mentions("raise --version"));
    CHECK(fs::exists(desk / first["folder"].get<std::string>() / physical(first, "liblegacy.so")));

    desk.write("out/templates/md_in", "edited");
    desk.write("out/plan_class_spec.xml", "<plan_classes><plan_class><name>old</name></plan_class></plan_classes>");
    const auto second = desk.json(pack_command("out", {"--plan-class", "mt"}));
    CHECK(physical(second, "liblegacy.so") != physical(first, "liblegacy.so"));
    CHECK(physical(second, "legacy") == physical(first, "legacy"));
    CHECK(desk.read("out/templates/md_in") == "edited");
    CHECK(fs::exists(desk / "out/templates/md_in.new"));
    CHECK_THAT(desk.read("out/plan_class_spec.xml"), Mentions("<name>old</name>") && Mentions("<nthreads_cmdline/>"));
}

TEST_CASE("pack refuses what would fail, and writes nothing", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    CHECK_THAT(desk.slotctl(pack_command("out", {"--plan-class", "a;b"})).err, Mentions("use letters, digits"));
    CHECK_THAT(desk.slotctl(pack_command("app/out")).err, Mentions("inside the app folder"));
    CHECK_THAT(desk.slotctl(pack_command("out", {}, "aarch64-unknown-linux-gnu")).out, Mentions("is Linux aarch64"));
    fs::remove(desk / "app/liblegacy.so");
    CHECK_THAT(finding(desk.json(pack_command("out")), "missing-library"), Mentions("error"));
    CHECK_FALSE(fs::exists(desk / "out"));
}

TEST_CASE("pack takes a Windows folder", "[pack]") {
    const Desk desk;
    desk.write_job("<application>science.exe</application>");
    desk.write("app/Science.exe", windows_program({"KERNEL32.dll", "FFTW.DLL"}));
    desk.write("slotwrap.exe", windows_program({"KERNEL32.dll"}) + "slotwrap-verdict:");
    const auto command = pack_command("out", {"--wrapper", "slotwrap.exe"}, "windows_x86_64");
    CHECK_THAT(finding(desk.json(command), "missing-library"), Mentions("FFTW.DLL"));
    desk.write("app/fftw.dll", windows_program({"msvcrt.dll"}));
    const auto report = desk.json(command);
    CHECK(report["folder"] == "out/apps/md/1.02/windows_x86_64");
    CHECK(physical(report, "slotwrap.exe").ends_with(".exe"));
}

TEST_CASE("pack keeps Linux's glibc limit out of a Windows version's class", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    desk.write("win/job.xml", "<job_desc><task><application>a.exe</application></task></job_desc>");
    for (const char* name : {"win/a.exe", "win/slotwrap.exe"})
        desk.write(name, windows_program({}) + "slotwrap-verdict:");
    const auto pack_windows = [&](const char* plan_class) {
        auto command = pack_command("out", {"--plan-class", plan_class}, "windows_x86_64");
        command[1] = "win";
        return desk.json(command);
    };
    CHECK(desk.json(pack_command("out", {"--plan-class", "mt"}))["ok"] == true);
    CHECK_THAT(finding(pack_windows("mt"), "shared-class"), Mentions("error") && Mentions("mt_windows"));
    CHECK(pack_windows("mt2")["ok"] == true);
    CHECK_THAT(finding(desk.json(pack_command("out", {"--plan-class", "mt2"})), "shared-class"), Mentions("error"));
}

TEST_CASE("pack says which resource it chose, and links only what slotwrap pins", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    desk.copy(desk / "app/liblegacy.so", "app/model.plugin");
    desk.copy(kBuild / "bin/slotwrap", "app/slotwrap");
    const auto pack_as = [&](const char* name) { return desk.json(pack_command("out", {"--plan-class", name})); };
    const auto report = pack_as("avx2_cpu");
    CHECK(report["resource"] == "one CPU thread");
    CHECK(item_with(report["files"], "logical_name", "model.plugin")["copy"] == true);
    CHECK(item_with(report["files"], "logical_name", "liblegacy.so")["copy"] == false);
    CHECK_THAT(finding(pack_as("amd64"), "resource"), Mentions("says no resource"));
    CHECK_THAT(finding(pack_as("opencl_amd"), "resource"), Mentions("asks for OpenCL"));
}

TEST_CASE("pack's validator script gives the compare command two folders", "[pack]") {
    const Desk desk;
    desk.write_legacy_app(1);
    desk.write("app/app.xml", R"(<app><output>it's $(x)</output><output optional="yes">more/log</output>
                                 <compare>diff -r</compare></app>)");
    desk.json(pack_command("out"));
    CHECK_THAT(desk.read("out/templates/md_in"), Mentions("<min_quorum>2<"));
    desk.write("a", "1");
    desk.write("b", "1");
    desk.write("c", "2");
    CHECK(desk.run({"out/bin/md_compare", "a", "none", "b", "none"}).status == 0);
    CHECK(desk.run({"out/bin/md_compare", "a", "a", "b", "c"}).status == 1);
    CHECK_THAT(desk.run({"out/bin/md_compare", "a", "none", "c", "none"}).out, Mentions("first/it's $(x)"));
}

TEST_CASE("init starts a folder from each ready job file, and replaces nothing", "[init]") {
    const Desk desk;
    const auto specs = desk.json({"init"});
    REQUIRE(specs.contains("slotmd"));
    for (const auto& spec : specs.items()) {
        CAPTURE(spec.key());
        CHECK_FALSE(spec.value().get<std::string>().empty());
        CHECK(desk.json({"init", spec.key()})["to_add"].empty() == (spec.key() == "slotmd"));
        CHECK(desk.json({"check", spec.key() + "/job.xml"})["ok"] == true);
    }
    desk.write("slotmd/job.xml", "mine");
    CHECK_THAT(desk.slotctl({"init", "slotmd"}).err, Mentions("exists already"));
    CHECK(desk.read("slotmd/job.xml") == "mine");
    CHECK_THAT(desk.slotctl({"init", "slot"}).err, Mentions("Choose from"));
}

TEST_CASE("every command has examples, and a bad command line gives status 2", "[init]") {
    const Desk desk;
    for (const char* command : {"init", "check", "try", "pack", "devices", "explain"}) {
        CHECK_THAT(desk.slotctl({command, "--help"}).out,
                   Mentions("Examples:\n  slotctl "s + command) && Mentions("--json"));
        CHECK(desk.slotctl({command, "--nonsense"}).status == 2);
    }
}
