traindiff_component(render PUBLIC traindiff_result PRIVATE nlohmann_json::nlohmann_json)

foreach(extension css js)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/html/page.${extension})
  file(READ ${path} page_${extension})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
configure_file(html/assets.hpp.in generated/render/html/assets.hpp @ONLY)
target_include_directories(traindiff_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
