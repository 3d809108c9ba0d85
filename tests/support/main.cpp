// Catch2's runner, with the two commands that tests/CMakeLists.txt uses to make one CTest test of each case:
//   --list-cases [FILTER]  prints "NAME<tab>TAG;TAG;" for each case that matches
//   --run-case NAME        runs one case, and exits with kSkipExitCode if it reported a skip and did not fail
// With any command, a filter that matches no case is an error.
#define CATCH_CONFIG_RUNNER
#include <iostream>
#include <string_view>

#include "tests/support/catch.h"

namespace {

constexpr int kSkipExitCode = 77;
bool has_skipped = false;

int list_cases(const Catch::Config& config) {
    const auto cases = Catch::filterTests(Catch::getAllTestCasesSorted(config), config.testSpec(), config);
    for (const Catch::TestCase& test_case : cases) {
        std::cout << test_case.name << '\t';
        for (const std::string& tag : test_case.tags) std::cout << tag << ';';
        std::cout << '\n';
    }
    if (cases.empty()) std::cerr << "no test case matches the filter\n";
    return cases.empty() ? EXIT_FAILURE : EXIT_SUCCESS;
}

std::string escape_filter(std::string_view name) {
    std::string filter;
    for (const char character : name) {
        if (std::string_view(R"(\,[]"~)").contains(character)) filter += '\\';
        filter += character;
    }
    return filter;
}

}  // namespace

void report_skip(const std::string& reason) {
    has_skipped = true;
    WARN("SKIPPED: " << reason);
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    Catch::Session session;
    bool should_list_cases = false;
    std::string case_name;
    session.cli(session.cli() | Catch::clara::Opt(should_list_cases)["--list-cases"]("list the cases, for CTest") |
                Catch::clara::Opt(case_name, "name")["--run-case"]("run the case with exactly this name"));
    if (const int error = session.applyCommandLine(argc, argv)) return error;

    Catch::ConfigData options = session.configData();
    options.warnings = static_cast<Catch::WarnAbout::What>(options.warnings | Catch::WarnAbout::NoTests);
    if (!case_name.empty()) options.testsOrTags = {escape_filter(case_name)};
    session.useConfigData(options);

    if (should_list_cases) return list_cases(session.config());
    if (session.run() != 0) return EXIT_FAILURE;
    return has_skipped && !case_name.empty() ? kSkipExitCode : EXIT_SUCCESS;
}
