#pragma once

#include <string>
#include <string_view>
#include <vector>

// Recognises secrets by their names and their forms. It errs towards hiding.
namespace traindiff::inline base {

// Stands for a value that may be a secret.
inline constexpr const char* kRedacted = "<redacted>";

// As of a variable or an option: "HF_TOKEN", "--api-key".
bool has_secret_name(std::string_view name);

// The same, less the names that are ordinary words of the field: "key", "pad_token".
bool surely_names_secret(std::string_view name);

// Whether it holds a long run of mixed letters and digits, as keys do.
bool has_key_like_run(std::string_view value);

// The keys of well-known services say what they are.
bool is_known_key(std::string_view value);

enum class TextKind : uint8_t {
  kOutput,   // prose, in which "key: weight" is no secret
  kCode,     // in which only a quoted literal can be one
  kCommand,  // in which anything after a secret's name is one
};

// `text` with kRedacted in place of known keys, logins in URLs, and values that follow the name of
// a secret. Those are added to `found`.
std::string scrubbed(std::string_view text, TextKind kind,
                     std::vector<std::string>* found = nullptr);

}  // namespace traindiff::inline base
