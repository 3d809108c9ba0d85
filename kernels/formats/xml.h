// XML read as a stream: a System of a million atoms is several hundred megabytes, and its tree would be far more.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "kernels/formats/input_file.h"
#include "kernels/physics/vector.h"

namespace md {

class XmlPieces;

// A start tag. Its text lasts only as long as the visit. Failures throw InputError, naming the line.
class XmlTag {
public:
    struct Attribute {
        const char *name, *value;
    };

    XmlTag(const XmlPieces& source, std::string_view name, int depth, std::span<const Attribute> attributes)
        : source_(source), name_(name), depth_(depth), attributes_(attributes) {}

    std::string_view name() const { return name_; }
    int depth() const { return depth_; }  // 0 for the root

    std::optional<std::string_view> find(std::string_view attribute) const;
    std::string_view text(std::string_view attribute) const;
    double real(std::string_view attribute) const;
    int index(std::string_view attribute, std::size_t count) const;  // from 0 to count - 1
    bool flag(std::string_view attribute, bool otherwise) const;
    Vec3 vector() const { return {real("x"), real("y"), real("z")}; }

    [[noreturn]] void fail(std::string_view cause) const;

private:
    const XmlPieces& source_;
    std::string_view name_;
    int depth_;
    std::span<const Attribute> attributes_;
};

bool is_xml(std::string_view head);

// Visits each start tag in order.
void read_xml(InputFile& file, const std::function<void(const XmlTag&)>& visit);

}  // namespace md
