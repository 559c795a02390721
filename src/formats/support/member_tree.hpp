#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/support/tree.hpp"

namespace traindiff::formats {

// One file of an archive.
struct Member {
  std::string name;
  SourcePtr content;  // null for a symbolic link
  std::string link;
};

// The members of an archive, as if it were a folder at `root`. Nothing is written to disk, and no
// name or link leads out of it.
class MemberTree final : public Tree {
 public:
  // Of members with one name, the last replaces the others.
  MemberTree(const fs::path& root, std::vector<Member> members, Nesting nesting);

  Entry entry(const fs::path& path) const override;
  std::vector<Entry> list(const fs::path& folder) const override;
  fs::path link_text(const fs::path& link) const override;
  fs::path resolved(const fs::path& path) const override;
  Nesting nesting() const override { return nesting_; }

 private:
  struct Node {
    Node* parent = nullptr;
    std::string name;
    SourcePtr content;
    std::string link;
    std::map<std::string, std::unique_ptr<Node>> children;

    bool is_folder() const { return !content && link.empty(); }
  };

  void add(Member member);
  SourcePtr open_file(const fs::path& path) const override;

  // Null where there is nothing. `hops` counts the links that were followed.
  static const Node* walk(const Node* from, const fs::path& relative, int& hops);
  static const Node* target_of(const Node* node, int& hops);
  const Node* find(const fs::path& path) const;
  static const Node* followed(const Node* node);
  static Entry entry_of(fs::path path, const Node* node);

  fs::path root_;
  std::unique_ptr<Node> top_ = std::make_unique<Node>();
  Nesting nesting_;
};

}  // namespace traindiff::formats
