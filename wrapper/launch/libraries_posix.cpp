// Soft links become symbolic links, and the slot goes first on LD_LIBRARY_PATH. That does not beat an RPATH or a
// dlopen() by full path, so the loader also gets an audit module (loader_audit.cpp), unless pinning changes nothing.
// Unlike linking the program into the slot, that reaches programs behind scripts and leaves $ORIGIN alone.
#include <algorithm>

#include "platform/files.h"
#include "wrapper/boinc/slot_files.h"
#include "wrapper/job/text.h"
#include "wrapper/launch/elf_posix.h"
#include "wrapper/launch/libraries.h"
#include "wrapper/launch/loader_audit.h"

namespace wrapper {
namespace {

namespace fs = std::filesystem;

constexpr auto kSearchPath = "LD_LIBRARY_PATH";
constexpr auto kModule = "audit.so";

// Embedded, so that slotwrap stays a single file.
// ccache:disable, because older releases of ccache do not hash the input of #embed.
constexpr unsigned char kModuleBytes[] = {
#embed LOADER_AUDIT_FILE
};

fs::path pins_folder(const fs::path& slot) { return slot / kOwnFolder / "pins"; }
fs::path saved_links(const fs::path& slot) { return slot / kOwnFolder / kSavedLinks; }

bool is_same_file(const fs::path& one, const fs::path& other) {
    std::error_code missing;
    return fs::equivalent(one, other, missing);
}

std::vector<PinnedLibrary> libraries_in(const fs::path& slot) {
    std::vector<PinnedLibrary> libraries;
    for (const auto& entry : fs::directory_iterator(slot)) {
        const std::string_view path = entry.path().native();
        const auto name = path.substr(path.rfind('/') + 1);
        if (!name.ends_with(".so") && !contains(name, ".so.")) continue;
        const auto target = soft_link_target(entry.path());
        std::error_code missing;
        const auto file = fs::canonical(target ? slot / *target : entry.path(), missing);
        if (missing || !is_native_elf(file)) continue;
        const bool soft_linked = target || (entry.is_symlink() && fs::exists(saved_links(slot) / name));
        libraries.push_back({std::string(name), file, soft_linked, {}});
    }
    std::ranges::sort(libraries, {}, &PinnedLibrary::name);
    return libraries;
}

// The folders that the loader would search without us, as far as can be told before the program runs.
std::vector<fs::path> search_folders(const ProcessSpec& process) {
    std::error_code missing;
    const auto program = fs::canonical(process.folder / process.program, missing);
    std::vector<fs::path> folders;
    for (const auto& entry : built_in_search_path(program)) {
        const auto origin = program.parent_path().string();
        folders.push_back(process.folder / replace_all(replace_all(entry, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", origin));
    }
    if (process.environment.contains(kSearchPath)) {
        for (const auto& entry : split(process.environment.at(kSearchPath), ":;")) {
            folders.push_back(process.folder / entry);
        }
    }
    return folders;
}

fs::path find_rival(const PinnedLibrary& library, const fs::path& slot, const std::vector<fs::path>& folders) {
    for (const auto& folder : folders) {
        auto candidate = folder / library.name;
        std::error_code missing;
        if (fs::exists(candidate, missing) && !is_same_file(folder, slot) && !is_same_file(candidate, library.file)) {
            return fs::canonical(candidate);
        }
    }
    return {};
}

// The loader's lists cannot hold every character, but our own folder, the slot, has a second name that needs none.
fs::path name_for_loader(const fs::path& slot) {
    if (slot.native().find_first_of(":;$") == std::string::npos) return slot;
    return "/proc/" + std::to_string(current_process_id()) + "/cwd";
}

void prepend(Environment& environment, const std::string& name, const fs::path& entry) {
    auto& list = environment[name];
    list = entry.string() + (list.empty() ? "" : ":") + list;
}

// At no moment is the name missing from the slot, or the soft link's text lost.
void make_real(const fs::path& slot, const PinnedLibrary& library) {
    const auto target = soft_link_target(slot / library.name);
    if (!target) return;
    fs::create_directories(saved_links(slot));
    platform::write_file(saved_links(slot) / library.name, soft_link_text(*target));
    const auto draft = slot / kOwnFolder / "link.tmp";
    fs::remove(draft);
    fs::create_symlink(*target, draft);
    fs::rename(draft, slot / library.name);
}

void restore_links(const fs::path& slot) {
    if (!fs::exists(saved_links(slot))) return;
    for (const auto& saved : fs::directory_iterator(saved_links(slot))) {
        const auto link = slot / saved.path().filename();
        if (fs::is_symlink(link)) fs::rename(saved.path(), link);
    }
}

// A daemon may be using the folder, so what is there is replaced in one step or left as it is.
void install_audit(const fs::path& slot, const LibraryPlan& plan) {
    const auto folder = pins_folder(slot);
    const auto draft = folder / "draft";
    for (const char* records : {audit::kAsked, audit::kLoaded}) {
        fs::remove_all(folder / records);
        fs::create_directories(folder / records);
    }
    const auto link = [&](const fs::path& target, const fs::path& name) {
        fs::remove(draft);
        fs::create_symlink(target, draft);
        fs::rename(draft, name);
    };
    fs::create_directories(folder / audit::kPinned);
    fs::create_directories(folder / audit::kRivalFolders);
    for (const auto& library : plan.libraries) {
        link(library.file, folder / audit::kPinned / library.name);
        if (!library.rival.empty()) link(library.rival.parent_path(), folder / audit::kRivalFolders / library.name);
    }
    platform::write_file(draft, {reinterpret_cast<const char*>(kModuleBytes), sizeof kModuleBytes});
    fs::rename(draft, folder / kModule);
}

}  // namespace

LibraryPlan plan_libraries(const fs::path& slot, const fs::path& project_dir, ProcessSpec& process) {
    LibraryPlan plan{libraries_in(slot), false};
    if (plan.libraries.empty()) return plan;
    auto folders = search_folders(process);
    plan.changes_search = std::ranges::none_of(folders, [&](const auto& folder) { return is_same_file(folder, slot); });
    folders.push_back(project_dir);  // a script may start any program there
    for (auto& library : plan.libraries) {
        library.rival = find_rival(library, slot, folders);
        plan.changes_search = plan.changes_search || library.soft_linked || !library.rival.empty();
    }
    const auto slot_name = name_for_loader(slot);
    prepend(process.environment, kSearchPath, slot_name);
    if (plan.changes_search) {
        prepend(process.environment, "LD_AUDIT", pins_folder(slot_name) / kModule);
        process.environment[audit::kFolderVariable] = pins_folder(slot).string();
    }
    return plan;
}

void pin_libraries(const fs::path& slot, const LibraryPlan& plan) {
    if (plan.libraries.empty()) restore_links(slot);
    for (const auto& library : plan.libraries) make_real(slot, library);
    if (plan.changes_search) install_audit(slot, plan);
}

std::vector<fs::path> recorded_loads(const fs::path& slot, const LibraryPlan& plan) {
    std::vector<fs::path> files;
    if (!plan.changes_search) return files;
    for (const auto& library : plan.libraries) {
        if (fs::exists(pins_folder(slot) / audit::kLoaded / library.name)) files.push_back(library.file);
    }
    return files;
}

fs::path as_planned(const LibraryPlan& /*plan*/, const fs::path& loaded) { return loaded; }

bool pinning_mattered(const fs::path& slot, const LibraryPlan& plan, const ExitStatus& status) {
    if (!plan.changes_search) return false;
    // A script may have wanted to read a soft link's text.
    if (std::ranges::any_of(plan.libraries, &PinnedLibrary::soft_linked)) return true;
    constexpr int kLoaderGaveUp = 127;  // perhaps over the audit module itself
    std::error_code missing;
    return status.code == kLoaderGaveUp || status.signal != 0 ||
           !fs::is_empty(pins_folder(slot) / audit::kAsked, missing);
}

}  // namespace wrapper
