#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <utility>
#include "base/text.hpp"
#include "protocol/requests.hpp"

namespace traindiff::inline protocol {

inline constexpr const char* kRequestsVariable = "TRAINDIFF_INTERVENTIONS";

// What one launch asks of the agent.
class RequestList {
 public:
  RequestList() = default;
  explicit RequestList(std::string_view text) : words_(split(text, ' ')) {}

  template <typename Request>
  RequestList& add(const Request& request) {
    add_once(words_, word_for(request));
    return *this;
  }

  void add(const RequestList& others) {
    for (const std::string& word : others.words_) add_once(words_, word);
  }

  template <typename Request>
  bool has(const Request& request) const {
    return std::find(words_.begin(), words_.end(), word_for(request)) != words_.end();
  }

  template <typename Request>
  bool has_any() const {
    return std::any_of(words_.begin(), words_.end(), [](const std::string& word) {
      return std::string_view(word).substr(0, word.find('=')) == Request::kName;
    });
  }

  template <typename Request>
  void remove(const Request& request) {
    std::erase(words_, word_for(request));
  }

  bool empty() const { return words_.empty(); }
  std::string text() const { return joined(words_, " "); }

 private:
  static std::string text_of(const std::string& text) { return text; }
  static std::string text_of(int64_t number) { return std::to_string(number); }
  static std::string text_of(const std::optional<int64_t>& number) {
    return number ? std::to_string(*number) : "";
  }
  static std::string text_of(Spelled auto choice) { return spelling(choice); }
  static std::string text_of(const std::vector<int64_t>& numbers) {
    std::string text;
    for (const int64_t number : numbers) text += (text.empty() ? "" : ":") + std::to_string(number);
    return text;
  }

  // "clock=1700000000,13".
  template <typename Request>
  static std::string word_for(const Request& request) {
    std::string word(Request::kName);
    char separator = '=';
    Request::fields(request, [&](const char*, const auto& field) {
      word += std::exchange(separator, ',') + text_of(field);
    });
    return word;
  }

  std::vector<std::string> words_;
};

}  // namespace traindiff::inline protocol
