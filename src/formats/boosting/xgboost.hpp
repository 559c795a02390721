#pragma once

#include "formats/support/builder.hpp"

// What `Booster.save_model` writes. Every form gives the names of the JSON form, with reals as
// float32 and integers as int64.
namespace traindiff::formats {

// JSON and UBJSON.
bool looks_like_xgboost(std::string_view head);
void read_xgboost(const SourcePtr& file, CheckpointBuilder& builder);

// The binary form, which was the default before XGBoost 2.1.
bool looks_like_xgboost_binary(std::string_view head);
void read_xgboost_binary(const SourcePtr& file, CheckpointBuilder& builder);

}  // namespace traindiff::formats
