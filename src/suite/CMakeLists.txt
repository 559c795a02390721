traindiff_component(suite PUBLIC traindiff_launch traindiff_report
                    PRIVATE traindiff_formats yaml-cpp::yaml-cpp)
