// The reader takes a file in pieces, so these documents are long enough for the cuts to fall anywhere.
#include "kernels/formats/xml.h"

#include <fmt/core.h>

#include <random>

#include "tests/support/catch.h"
#include "tests/support/scratch_folder.h"

namespace {

struct Document {
    std::string text = "<?xml version=\"1.0\" ?>\n";
    std::vector<std::string> tags;  // "depth name value"
    std::vector<int> lines;         // of each tag
};

Document random_document(unsigned seed, std::size_t size) {
    std::mt19937 random(seed);
    Document document;
    std::vector<std::string> open;
    int line = 2;
    const auto write = [&](const std::string& text) {
        document.text += text;
        line += static_cast<int>(std::ranges::count(text, '\n'));
    };
    const auto start = [&](bool stays_open) {
        const std::string name = random() % 9 == 0 ? "_" : fmt::format("Tag{}", random() % 20);
        document.tags.push_back(fmt::format("{} {} <{}>", open.size(), name, document.tags.size()));
        document.lines.push_back(line);
        write(fmt::format("<{} vv='no'\r\n\tv=\"&lt;{}>\"{}>", name, document.tags.size() - 1, stays_open ? "" : "/"));
        if (stays_open) open.push_back(name);
    };
    const auto close = [&] {
        write("</" + open.back() + " >\n");
        open.pop_back();
    };
    start(true);
    while (document.text.size() < size) {
        const unsigned choice = random() % 10;
        const std::size_t repeats = random() % 500 == 0 ? 20'000 : 2;
        if (choice < 5) start(choice < 2 && open.size() < 8);
        if (choice >= 5 && choice < 7 && open.size() > 1) close();
        if (choice == 7) write(std::string(repeats, '\n'));
        if (choice < 8) continue;
        write(choice == 8 ? "<!--" : "<![CDATA[");
        for (std::size_t k = 0; k < repeats; ++k) write("<Not/>\n");
        write(choice == 8 ? "-->" : "]]>");
    }
    while (!open.empty()) close();
    return document;
}

std::vector<std::string> tags_of(const std::string& text, std::size_t fail_at = SIZE_MAX) {
    const ScratchFolder folder;
    md::InputFile file(folder.write("my.xml", text));
    std::vector<std::string> tags;
    md::read_xml(file, [&](const md::XmlTag& tag) {
        if (tags.size() == fail_at) tag.fail("here");
        tags.push_back(fmt::format("{} {} {}", tag.depth(), tag.name(), tag.find("v").value_or("")));
    });
    return tags;
}

}  // namespace

TEST_CASE("each XML tag is visited once, in order, with its depth and its line") {
    for (unsigned seed = 0; seed < 12; ++seed) {
        INFO("seed " << seed);
        const Document document = random_document(seed, seed < 2 ? 3'000'000 : 200'000);
        CHECK((tags_of(document.text) == document.tags));
        const std::size_t tag = document.tags.size() * (seed + 1) / 13;
        CHECK_THROWS_WITH(tags_of(document.text, tag), Mentions(fmt::format("line {}: here", document.lines[tag])));
    }
}

TEST_CASE("XML may hold more comments in a row than the longest piece") {
    std::string comment = "<!--";
    while (comment.size() < 3000) comment += "<Not/>";
    std::string text = "<a>";
    while (text.size() < 18'000'000) text += comment + "-->";
    CHECK(tags_of(text + "<b/></a>").size() == 2);
}

TEST_CASE("XML that is cut anywhere is refused as cut short") {
    const std::string text = random_document(1, 100'000).text;
    std::mt19937 random(2);
    for (std::size_t trial = 0; trial < 200; ++trial) {
        const std::size_t size = trial < 40 ? text.size() - 2 - trial : 30 + random() % (text.size() - 32);
        INFO("cut to " << size << " bytes, after " << text.substr(size - 20, 20));
        CHECK_THROWS_WITH(tags_of(text.substr(0, size)), Mentions("cut short"));
    }
}

TEST_CASE("faulty XML is refused with its line and the cause") {
    const std::string lines(100'000, '\n');
    const std::pair<std::string, std::string> faults[] = {
        {"</b>", "not valid XML: start-end tags mismatch"},
        {"<b v=1/>", "not valid XML: error parsing element attribute"},
        {"<b v='1' v='2'/>", "not valid XML: <b> gives v twice"},
        {"</a><a>", "not valid XML: a second document follows the first"},
        {std::string(1, '\0'), "is damaged: it holds a zero byte"},
        {"<b v='" + std::string(17 << 20, '1') + "'/>", "has a tag or a comment that is longer than the limit"}};
    for (const auto& [fault, message] : faults) {
        CHECK_THROWS_WITH(tags_of(fmt::format("<a>{0}{1}{0}</a>", lines, fault)), Mentions("line 100001: " + message));
    }
    std::string deep;
    for (int depth = 0; depth < 100'000; ++depth) deep += "<a>";
    CHECK_THROWS_WITH(tags_of(deep), Mentions("nested absurdly deep"));
}
