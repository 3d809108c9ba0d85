// Rules about the files of an app folder.
#include <fmt/core.h>

#include <algorithm>

#include "wrapper/boinc/slot_files.h"
#include "wrapper/job/text.h"
#include "wrapper/slotctl/app/wrapper_program.h"
#include "wrapper/slotctl/check/rules.h"

namespace fs = std::filesystem;

namespace slotctl {
namespace {

using wrapper::contains;

// That of Enterprise Linux 8 and Debian 10, about the oldest systems that volunteers still run.
constexpr Version kCommonGlibc{2, 28};

std::string folder_of(const std::string& name) { return fs::path(name).parent_path().generic_string(); }

class FileRules {
public:
    FileRules(const Subject& subject, std::vector<Finding>& findings)
        : subject_(subject), app_(subject.app), findings_(findings) {}

    void run() {
        for (const auto* group : {&app_.files, &app_.inputs}) {
            for (const auto& file : *group) {
                check_name(file);
                check_packing(file);
                check_binary(file);
            }
        }
        for (const auto& [task, plan] : subject_.plans) check_task_files(*task);
        check_outputs();
        const auto& systems = subject_.requirements.systems;
        if (systems.size() > 1) {
            add(Severity::kWarning, "mixed-platforms", app_.folder, 0,
                "it holds binaries for " + wrapper::join({systems.begin(), systems.end()}, " and ") +
                    "; keep one folder for each platform");
        }
    }

private:
    void add(Severity severity, const char* rule, const fs::path& file, int line, std::string message) {
        findings_.push_back({severity, rule, file.string(), line, std::move(message)});
    }

    // A packed file is described in version.xml.
    void add(Severity severity, const char* rule, const AppFile& file, std::string message) {
        add(severity, rule, file.line > 0 ? app_.folder / kVersionFile : file.path, file.line, std::move(message));
    }

    static bool is_unsafe_name(const std::string& name) {
        return name.find_first_of("<>&\\\r\n\t") != std::string::npos || wrapper::trim(name) != name ||
               name.starts_with('/') || contains('/' + name + '/', "/../");
    }

    void check_name(const AppFile& file) {
        if (is_unsafe_name(file.name))
            add(Severity::kError, "name", file,
                fmt::format("BOINC cannot carry the name '{}': rename the file, without <, >, & or \\", file.name));
        if (file.name != kJobFile && wrapper::is_reserved_name(file.name)) {
            add(Severity::kError, "name", file,
                fmt::format("'{}' is a name that the client or the wrapper uses in the slot: rename or remove the file",
                            file.name));
        }
        if (!names_.insert(app_.is_for_windows() ? wrapper::lower_case(file.name) : file.name).second) {
            add(Severity::kError, "name", file,
                fmt::format("two files would be '{}' in the slot: rename one", file.name));
        }
    }

    void check_outputs() {
        if (!app_.compare.empty() && !compare_program(app_)) {
            add(Severity::kWarning, "missing-program", app_.folder / kManifestFile, 0,
                fmt::format("<compare> runs '{}', which is neither in the folder nor on PATH: a server without it "
                            "would accept no result",
                            app_.compare.front()));
        }
        for (const auto& output : app_.outputs) {
            if (!is_unsafe_name(output.name)) continue;
            add(Severity::kError, "name", app_.folder / kManifestFile, 0,
                fmt::format("the output '{}' must be a plain name inside the slot", output.name));
        }
    }

    void check_packing(const AppFile& file) {
        if (!file.is_library()) return;
        if (!file.physical.empty() && (file.physical == file.name || file.physical == file.binary->soname)) {
            add(Severity::kError, "hides-library", file,
                fmt::format("the physical name '{}' is one that loaders search for, and all versions share the project "
                            "folder, so this file would hide every other "
                            "version's copy. Give it a physical name with a hash, as 'slotctl pack' does",
                            file.physical));
        }
        if (!subject_.under_stock) return;
        if (!file.physical.empty() && !file.copy && file.physical != file.name) {
            add(Severity::kError, "stock", file,
                fmt::format("under the stock wrapper the loader cannot follow the soft link {}: add <copy_file/>",
                            file.name));
        }
        add(Severity::kWarning, "stock", file,
            fmt::format("under the stock wrapper, any older {} in the project folder is loaded instead of this one",
                        file.name));
    }

    // Follows the needed libraries too, which reaches those in archives.
    void check_binary(const AppFile& file) {
        if (!checked_.insert(&file).second) return;
        if (!file.damage.empty())
            add(Severity::kError, "damaged", file.path, 0, "this binary cannot be read: " + file.damage);
        if (!file.binary) return;
        for (const auto& name : file.binary->needed) check_needed(file, name);
        check_opened(file);
        if (file.binary->glibc > kCommonGlibc) {
            add(Severity::kNote, "glibc", file.path, 0,
                fmt::format("it needs glibc {}; built on an older system, it would reach more volunteers",
                            file.binary->glibc.text()));
        }
    }

    // Whether the loader would look in this folder of the slot.
    bool is_searched(const std::string& folder, const AppFile& user) const {
        if (folder.empty() || folder == folder_of(user.name)) return true;
        for (const auto& path : user.binary->search_paths) {
            const auto origin = "./" + folder_of(user.name);
            const fs::path place =
                wrapper::replace_all(wrapper::replace_all(path, "${ORIGIN}", origin), "$ORIGIN", origin) + "/";
            if (place.lexically_normal() == fs::path(folder + "/")) return true;
        }
        return std::ranges::any_of(subject_.plans, [&](const auto& planned) {
            return std::ranges::any_of(planned.first->setenv, [&](const auto& setting) {
                return setting.name.ends_with("PATH") && contains(setting.value, folder);
            });
        });
    }

    std::vector<const AppFile*> files_called(const std::string& name, Binary::Format format) const {
        const auto key = [&](const std::string& text) {
            return format == Binary::Format::kPe ? wrapper::lower_case(text) : text;
        };
        std::vector<const AppFile*> found;
        for (const auto* group : {&app_.files, &app_.inputs, &subject_.unpacked}) {
            for (const auto& file : *group) {
                const auto path = key('/' + file.name);
                if (name.ends_with('*') ? contains(path, key('/' + name.substr(0, name.size() - 1)))
                                        : path.ends_with(key('/' + name)))
                    found.push_back(&file);
            }
        }
        return found;
    }

    void check_needed(const AppFile& user, const std::string& name) {
        const auto candidates = files_called(name, user.binary->format);
        if (candidates.empty()) return report_missing(user, name);
        const auto reached = std::ranges::find_if(
            candidates, [&](const AppFile* file) { return is_searched(folder_of(file->name), user); });
        const auto& library = reached == candidates.end() ? *candidates.front() : **reached;
        if (reached == candidates.end()) {
            add(Severity::kWarning, "library-path", user.path, 0,
                fmt::format("it needs {}, and the loader does not look in {}/: move it beside job.xml, or set the "
                            "search path with <setenv>",
                            name, folder_of(library.name)));
        }
        if (library.damage.empty() && (!library.binary || system_of(*library.binary) != system_of(*user.binary))) {
            add(Severity::kError, "missing-library", user.path, 0,
                fmt::format("it needs {} for {}, and the file of that name is no such library", name,
                            system_of(*user.binary)));
        }
        check_binary(library);
    }

    void report_missing(const AppFile& user, const std::string& name) {
        if (is_system_library(name, user.binary->format)) return;
        const auto other = std::ranges::find_if(
            app_.files, [&](const AppFile& file) { return file.binary && file.binary->soname == name; });
        const auto advice = other != app_.files.end() ? fmt::format("rename {} to that", other->name)
                            : subject_.archives_missing
                                ? "add it to the folder, or put the work unit's archive in sample/ to have it checked"
                                : "add it to the folder, or link it statically";
        add(subject_.archives_missing ? Severity::kWarning : Severity::kError, "missing-library", user.path, 0,
            fmt::format("it needs {}, which is neither in the folder nor part of every system: {}", name, advice));
    }

    // A program may try several releases of one library, so any of them will do.
    void check_opened(const AppFile& user) {
        std::map<std::string, std::vector<std::string>> families;
        for (const auto& name : user.binary->opens) families[name.substr(0, name.find_first_of("._"))].push_back(name);
        for (const auto& [family, names] : families) {
            const auto is_there = [&](const std::string& name) {
                return is_system_library(name, user.binary->format) || !files_called(name, user.binary->format).empty();
            };
            if (user.is_library() || !subject_.uses_gpu || std::ranges::any_of(names, is_there)) continue;
            const std::string& condition = user.binary->cufft_condition;
            if (wrapper::contains(family, "cufft") && !condition.empty()) {
                add(Severity::kNote, "optional-library", user.path, 0,
                    fmt::format("{}: for such work, add {} to the app directory", condition,
                                wrapper::join(names, " or ")));
                continue;
            }
            add(Severity::kWarning, "optional-library", user.path, 0,
                fmt::format(
                    "it may load {} on a GPU, and drivers do not bring that: add it to the folder of a GPU version",
                    wrapper::join(names, " or ")));
        }
    }

    // The project folder holds physical names, which differ from those in the app folder.
    void check_project_paths(const wrapper::Task& task) {
        constexpr std::string_view kPrefix = "$PROJECT_DIR/";
        auto text = task.application + ' ' + task.command_line;
        for (const auto& extra : task.device_args) text += ' ' + extra.command_line;
        for (const auto& setting : task.setenv) text += ' ' + setting.value;
        for (auto at = text.find(kPrefix); at != std::string::npos; at = text.find(kPrefix, at)) {
            at += kPrefix.size();
            const auto name = text.substr(at, text.find_first_of(" \t\r\n\"':;,", at) - at);
            if (app_.find(name) == nullptr || std::ranges::count(app_.files, name, &AppFile::physical) > 0) continue;
            add(Severity::kError, "project-path", app_.job_path, task.line,
                fmt::format("{0}{1} will not exist, since the file has another physical name there: write {1}", kPrefix,
                            name));
        }
    }

    void check_task_files(const wrapper::Task& task) {
        check_project_paths(task);
        const int line = task.lines.contains("application") ? task.lines.at("application") : task.line;
        const auto* program = subject_.find(task.application);
        if (program == nullptr) return report_missing_program(task, line);
        check_binary(*program);
        if (!program->physical.empty() && !program->executable && !app_.is_for_windows()) {
            add(Severity::kError, "not-executable", *program,
                fmt::format("{} is run as a task, so its file needs the execute permission", program->name));
        }
        const auto start = file_start(program->path, 256);
        if (start.starts_with("#!") && contains(start.substr(0, start.find('\n')), "\r")) {
            add(Severity::kError, "line-ends", program->path, 1,
                "this script has Windows line ends, so its interpreter will not be found: save it with Unix ones");
        }
    }

    void report_missing_program(const wrapper::Task& task, int line) {
        const auto& name = task.application;
        if (name.starts_with('/') || name.find(':') == 1 || contains(name, "$PROJECT_DIR")) {
            return add(Severity::kNote, "outside-program", app_.job_path, line,
                       fmt::format("{} is outside the slot, so every host must have it already", name));
        }
        std::vector<std::string_view> names;
        names.reserve(app_.files.size());
        for (const auto& file : app_.files) names.push_back(file.name);
        const auto meant = suggestion(name, names);
        const bool may_appear =
            subject_.archives_missing || (!task.daemon && &task != app_.job.tasks.data() && meant.empty());
        add(may_appear ? Severity::kWarning : Severity::kError, "missing-program", app_.job_path, line,
            fmt::format("{} is not in the folder{}: {}", name,
                        may_appear ? ", unless an archive or an earlier task makes it" : "",
                        meant.empty() ? "add it, or put it in sample/ if each work unit brings it"
                                      : "did you mean " + meant + "?"));
    }

    const Subject& subject_;
    const App& app_;
    std::vector<Finding>& findings_;
    std::set<std::string> names_;
    std::set<const AppFile*> checked_;
};

}  // namespace

const AppFile* Subject::find(const std::string& name) const {
    if (const auto* file = app.find(name)) return file;
    const auto found = std::ranges::find(unpacked, fs::path(name).lexically_normal().generic_string(), &AppFile::name);
    return found == unpacked.end() ? nullptr : &*found;
}

void check_files(const Subject& subject, std::vector<Finding>& findings) { FileRules(subject, findings).run(); }

double check_disk(const Subject& subject, std::optional<double> bound, std::vector<Finding>& findings) {
    const auto& app = subject.app;
    double copied = 0;
    double pinned = 0;
    for (const auto* group : {&app.files, &app.inputs, &subject.unpacked}) {
        for (const auto& file : *group) {
            if (file.copy || file.is_library()) (file.copy ? copied : pinned) += static_cast<double>(file.size);
        }
    }
    const auto limit = bound ? bound : app.disk_bound;
    if (limit && copied + pinned > *limit) {
        // The client does not count the links that slotwrap pins with, where it can make them.
        const bool certain = copied > *limit || subject.under_stock;
        findings.push_back(
            {certain ? Severity::kError : Severity::kWarning, "disk-bound",
             (bound ? app.folder : app.folder / kManifestFile).string(), bound ? 0 : app.disk_bound_line,
             fmt::format("the disk bound is {}, and before any output the slot holds {} of files and {} "
                         "of pinned libraries{}: raise it above {}",
                         size_text(*limit), size_text(copied), size_text(pinned),
                         certain ? "" : ", which count wherever they have to be copied", size_text(copied + pinned))});
    }
    return copied + pinned;
}

}  // namespace slotctl
