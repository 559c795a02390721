traindiff_component(workspace PUBLIC traindiff_recording traindiff_ledger traindiff_formats
                    PRIVATE nlohmann_json::nlohmann_json)
