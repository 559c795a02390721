#include "launch/given_chance.hpp"

#include <charconv>
#include <fstream>

#include "preload/chance_format.hpp"
#include "recording/layout.hpp"

namespace traindiff::launch {

void GivenChance::add(const Tapes& tapes, const note::Chance& line) {
  (line.source == note::Chance::Source::kHashes ? hash_salts : tape) += tapes.text_of(line.key);
}

void GivenChance::save(const fs::path& recording) const {
  write_file_atomically(layout::given_tape(recording), tape);
  std::multimap<std::string, preload::HashSalt> by_start;
  for (const std::string& row : split(hash_salts, '\n')) {
    const std::vector<std::string> words = split(row, ' ');
    preload::HashSalt salt;
    if (words.size() != 7 || words[6].size() != 2 * salt.bytes.size()) continue;
    salt.command = static_cast<uint32_t>(std::strtoul(words[4].c_str(), nullptr, 10));
    words[5].copy(salt.rank.data(), salt.rank.size() - 1);
    for (size_t i = 0; i < salt.bytes.size(); ++i)
      std::from_chars(&words[6][2 * i], &words[6][2 * i + 2], salt.bytes[i], 16);
    by_start.emplace(words[3], salt);
  }
  std::string table;
  for (const auto& [start, salt] : by_start)
    table.append(reinterpret_cast<const char*>(&salt), sizeof salt);
  write_file_atomically(recording / preload::kSaltsFile, table);
}

std::vector<note::Source> native_askers(const Recording& run) {
  std::vector<note::Source> askers;
  std::ifstream rows(run.folder() / preload::kAskersFile);
  for (std::string row; std::getline(rows, row);) {
    const std::vector<std::string> words = split(row + "\t.", '\t');
    if (words.size() != 6) continue;
    askers.push_back({.detail = words[2] == "1" ? kHashKeys : words[0],
                      .library = words[3],
                      .at = Site::of(words[4])});
    askers.back().at.number = std::strtoll(words[1].c_str(), nullptr, 10);
  }
  return askers;
}

}  // namespace traindiff::launch
