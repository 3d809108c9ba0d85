#include "kernels/formats/xml.h"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>
#include <utility>

#include "kernels/formats/text.h"

namespace md {
namespace {

// Names are a letter or two, for which strlen and memcmp would take most of the time.
bool is_spelt(const char* name, std::string_view wanted) {
    for (const char letter : wanted) {
        if (*name++ != letter) return false;
    }
    return *name == '\0';
}

}  // namespace

// pugixml is faster than Expat, but builds a tree. So it is given the file in pieces, each
// led by the tags that are still open, and ended by a marker. It keeps what it has parsed when the end tags are
// missing, and the marker's ancestors are then the tags that stay open.
class XmlPieces {
public:
    XmlPieces(InputFile& file, const std::function<void(const XmlTag&)>& visit) : file_(file), visit_(visit) {}

    void read() {
        for (std::string_view chunk = file_.read_chunk(); !chunk.empty(); chunk = file_.read_chunk()) {
            unread_ += chunk;
            std::string_view rest = unread_;
            while (take_piece(rest)) {
            }
            unread_.erase(0, unread_.size() - rest.size());
        }
        if (!parse(unread_)) fail_to_parse(true);
        visit_piece();
        if (open_count_ > 0) file_.fail(line_, "is cut short: its elements are not all closed");
    }

    [[noreturn]] void fail(std::string_view place, std::string_view cause) const {
        fail_at(place.data() - text_.data(), cause);
    }

private:
    static constexpr std::size_t kUsualPiece = 1 << 15;  // its tree stays in the processor's cache
    static constexpr std::size_t kLongestPiece = 1 << 24;
    static constexpr int kDeepest = 32;
    static constexpr std::string_view kMarker = "<_/>";

    // Returns false if it needs more text. A cut that falls inside a comment fails, and is tried before that comment,
    // and then further on.
    bool take_piece(std::string_view& rest) {
        for (; reach_ <= rest.size(); reach_ *= 2) {
            const auto parse_before = [&](std::string_view opening) {
                const std::size_t cut = rest.rfind(opening, reach_ - 1);
                return parse(rest.substr(0, cut == 0 || cut == std::string_view::npos ? reach_ : cut));
            };
            if (parse_before("<") || parse_before("<!")) {
                visit_piece();
                rest.remove_prefix(piece_.size());
                reach_ = kUsualPiece;
                return true;
            }
            if (reach_ == kLongestPiece) fail_to_parse(false);
        }
        return false;
    }

    // Returns whether the parser got as far as the marker.
    bool parse(std::string_view piece) {
        piece_ = piece;
        lead_ = open_tags_.size();
        text_.assign(open_tags_).append(piece).append(kMarker);
        result_ = tree_.load_buffer_inplace(text_.data(), text_.size(), pugi::parse_escapes, pugi::encoding_utf8);
        marker_ = tree_;
        while (marker_.last_child()) marker_ = marker_.last_child();
        return marker_.name() == &text_[lead_ + piece.size() + 1];
    }

    void visit_piece() {
        reopened_ = open_count_;
        visit_children(tree_, 0);
        line_ += line_ends_in(piece_);
        open_tags_.clear();
        open_count_ = 0;
        for (pugi::xml_node open = marker_.parent(); open != tree_; open = open.parent(), ++open_count_) {
            open_tags_.insert(0, fmt::format("<{}>", open.name()));
        }
    }

    void visit_children(pugi::xml_node parent, int depth) {
        for (pugi::xml_node node = parent.first_child(); node && node != marker_; node = node.next_sibling()) {
            if (node.type() != pugi::node_element) continue;
            if (reopened_-- <= 0) visit_tag(node, depth);
            visit_children(node, depth + 1);
        }
    }

    void visit_tag(pugi::xml_node node, int depth) {
        attributes_.clear();
        for (pugi::xml_attribute each = node.first_attribute(); each; each = each.next_attribute()) {
            attributes_.push_back({each.name(), each.value()});
        }
        const XmlTag tag(*this, node.name(), depth, attributes_);
        if (depth == kDeepest) tag.fail("its elements are nested absurdly deep");
        if (depth == 0 && std::exchange(has_root_, true))
            tag.fail("not valid XML: a second document follows the first");
        visit_(tag);
    }

    // `offset` is into text_.
    std::size_t into_piece(std::size_t offset) const {
        return std::min(std::max(offset, lead_) - lead_, piece_.size());
    }

    [[noreturn]] void fail_at(std::size_t offset, std::string_view cause) const {
        file_.fail(line_ + line_ends_in(piece_.substr(0, into_piece(offset))), cause);
    }

    [[noreturn]] void fail_to_parse(bool at_end) const {
        const std::size_t zero = piece_.find('\0');
        if (zero != std::string_view::npos) fail_at(lead_ + zero, "is damaged: it holds a zero byte");
        // The fault is in the last tag if that never ends. An unclosed value may hold a '>'.
        const char sign_of_more = result_.status == pugi::status_bad_attribute ? '<' : '>';
        if (piece_.find(sign_of_more, into_piece(result_.offset)) != std::string_view::npos)
            fail_at(result_.offset, "not valid XML: " + lower(result_.description()));
        fail_at(result_.offset, at_end ? "is cut short, inside a tag or a comment"
                                       : "has a tag or a comment that is longer than the limit of 16 MiB");
    }

    InputFile& file_;
    const std::function<void(const XmlTag&)>& visit_;

    std::string unread_;
    std::size_t reach_ = kUsualPiece;
    std::int64_t line_ = 1;  // at the start of the piece
    std::string open_tags_;
    int open_count_ = 0, reopened_ = 0;
    bool has_root_ = false;

    std::string_view piece_;
    std::string text_;      // the open tags, the piece and the marker; the parser writes over it
    std::size_t lead_ = 0;  // where the piece starts in it
    pugi::xml_document tree_;
    pugi::xml_parse_result result_;
    pugi::xml_node marker_;
    std::vector<XmlTag::Attribute> attributes_;
};

std::optional<std::string_view> XmlTag::find(std::string_view attribute) const {
    std::optional<std::string_view> found;
    for (const auto& [name, value] : attributes_) {
        if (!is_spelt(name, attribute)) continue;
        if (found) fail(fmt::format("not valid XML: <{}> gives {} twice", name_, attribute));
        found = trim(value);
    }
    return found;
}

std::string_view XmlTag::text(std::string_view attribute) const {
    const std::optional<std::string_view> value = find(attribute);
    if (!value) fail(fmt::format("<{}> has no {}", name_, attribute));
    return *value;
}

double XmlTag::real(std::string_view attribute) const {
    const std::optional<double> value = to_real(text(attribute));
    if (!value) fail(fmt::format("{} is {}, which is not a finite number", attribute, quote(text(attribute))));
    return *value;
}

int XmlTag::index(std::string_view attribute, std::size_t count) const {
    const std::optional<std::int64_t> value = to_integer(text(attribute));
    if (!value || *value < 0 || static_cast<std::uint64_t>(*value) >= count) {
        fail(fmt::format("{} is {}, which is not a whole number below {}", attribute, quote(text(attribute)), count));
    }
    return static_cast<int>(*value);
}

bool XmlTag::flag(std::string_view attribute, bool otherwise) const {
    return find(attribute) ? index(attribute, 2) == 1 : otherwise;
}

void XmlTag::fail(std::string_view cause) const { source_.fail(name_, cause); }

bool is_xml(std::string_view head) { return trim(head).starts_with('<'); }

void read_xml(InputFile& file, const std::function<void(const XmlTag&)>& visit) { XmlPieces(file, visit).read(); }

}  // namespace md
