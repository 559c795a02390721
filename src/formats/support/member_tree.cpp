#include "formats/support/member_tree.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/support/limits.hpp"

namespace traindiff::formats {

MemberTree::MemberTree(const fs::path& root, std::vector<Member> members, Nesting nesting)
    : root_(root.lexically_normal()), nesting_(std::move(nesting)) {
  for (Member& member : members) add(std::move(member));
}

void MemberTree::add(Member member) {
  std::vector<std::string> parts = split(member.name, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  check_nesting(parts.size());
  Node* node = top_.get();
  for (std::string& part : parts) {
    if (!node->is_folder()) break;
    if (part == "..") part = "(..)";
    std::unique_ptr<Node>& child = node->children[part];
    if (!child) {
      nesting_.count_unpacked(kBytesForMember + part.size());
      child = std::make_unique<Node>(Node{.parent = node, .name = part});
    }
    node = child.get();
    if (&part != &parts.back() || !node->children.empty()) continue;
    node->content = member.content || !member.link.empty() ? member.content : memory_source({});
    node->link = std::move(member.link);
    return;
  }
  throw Error(fmt::format("its member '{}' is both a file and a folder; unpack it first",
                          shortened(member.name, 200)));
}

const MemberTree::Node* MemberTree::target_of(const Node* node, int& hops) {
  constexpr int kMostHops = 40;  // as in Linux
  while (node != nullptr && !node->link.empty())
    node = ++hops > kMostHops ? nullptr : walk(node->parent, node->link, hops);
  return node;
}

const MemberTree::Node* MemberTree::walk(const Node* from, const fs::path& relative, int& hops) {
  for (const fs::path& part : relative) {
    if (part.empty() || part == ".") continue;
    from = target_of(from, hops);
    if (from == nullptr) return nullptr;
    const auto child = from->children.find(part.native());
    from = part == ".."                    ? from->parent
           : child == from->children.end() ? nullptr
                                           : child->second.get();
  }
  return from;
}

const MemberTree::Node* MemberTree::find(const fs::path& path) const {
  int hops = 0;
  const fs::path normal = path.lexically_normal();
  return walk(top_.get(), root_.empty() ? normal : normal.lexically_relative(root_), hops);
}

const MemberTree::Node* MemberTree::followed(const Node* node) {
  int hops = 0;
  return target_of(node, hops);
}

Tree::Entry MemberTree::entry_of(fs::path path, const Node* node) {
  const Node* target = followed(node);
  const Kind kind = target == nullptr     ? Kind::kMissing
                    : target->is_folder() ? Kind::kFolder
                                          : Kind::kFile;
  return {std::move(path), kind, node != target};
}

Tree::Entry MemberTree::entry(const fs::path& path) const { return entry_of(path, find(path)); }

std::vector<Tree::Entry> MemberTree::list(const fs::path& folder) const {
  const Node* node = followed(find(folder));
  if (node == nullptr) throw Error(folder.string() + " is missing");
  std::vector<Entry> entries;
  entries.reserve(node->children.size());
  for (const auto& [name, child] : node->children)
    entries.push_back(entry_of(folder / name, child.get()));
  return entries;
}

fs::path MemberTree::link_text(const fs::path& link) const {
  const Node* node = find(link);
  return node != nullptr ? node->link : "";
}

fs::path MemberTree::resolved(const fs::path& path) const {
  std::string below;
  for (const Node* node = followed(find(path)); node != nullptr && node->parent != nullptr;
       node = node->parent)
    below.insert(0, "/" + node->name);
  return root_.string() + below;
}

SourcePtr MemberTree::open_file(const fs::path& path) const {
  return followed(find(path))->content;
}

}  // namespace traindiff::formats
