#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "recording/manifest.hpp"

namespace traindiff::packages {

// "torch[opt] >=2.1, <3 ; sys_platform == 'linux'", as PEP 508 has it.
struct Requirement {
  static std::optional<Requirement> parse(std::string_view text);

  std::string name;    // normalised
  std::string extras;  // with their brackets
  std::string specifier;
  std::string url;
  std::string marker;

  // The version, if it allows just one; else "".
  std::string pinned_version() const;
  // For an installer, and without the marker.
  std::string text() const { return name + extras + (url.empty() ? specifier : " @ " + url); }
};

// `facts` are a Python's, such as sys_platform; one that they lack is "". An empty marker holds.
// Throws an Error for a text that is no marker.
bool marker_holds(std::string_view marker, const Settings& facts);

}  // namespace traindiff::packages
