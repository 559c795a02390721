traindiff_component(base PUBLIC fmt::fmt Threads::Threads)
target_include_directories(traindiff_base SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
