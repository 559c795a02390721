#pragma once

#include <string>
#include <string_view>

#include "recording/manifest.hpp"

namespace traindiff::launch {

// Reads variables as people have them: the output of `env`, `env -0` or `export -p`, a dotenv file
// or a Docker env file. Nothing in it is executed. `name` is for messages.
Settings parse_env_file(std::string_view bytes, const std::string& name);

}  // namespace traindiff::launch
