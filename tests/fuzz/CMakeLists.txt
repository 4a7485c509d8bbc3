# With WEIR_FUZZ, one libFuzzer program that holds every target. Without it the targets are only
# compiled, so that they stay in step with the product and are linted with it.
option(WEIR_FUZZ "Build the fuzzers, which needs Clang" OFF)

weir_sources(sources)
add_library(fuzz_targets OBJECT ${sources})
target_include_directories(fuzz_targets PUBLIC .. "${PROJECT_SOURCE_DIR}/core"
    "${PROJECT_SOURCE_DIR}/runner" "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(fuzz_targets
    PUBLIC weir::handler Boost::json cctz::cctz fmt::fmt tomlplusplus::tomlplusplus)

if(NOT WEIR_FUZZ)
    target_compile_options(fuzz_targets PRIVATE -O0)
    add_dependencies(tests fuzz_targets)
    return()
endif()

set(parsers
    core/base/json.cpp core/base/text.cpp core/base/time.cpp core/base/value.cpp
    core/config/text_decoder.cpp core/config/toml_bounds.cpp core/model/group_config.cpp
    core/handler/process/wire.cpp core/base/log/code.cpp core/base/log/codes.cpp core/base/log/error.cpp
    core/model/message/check_message.cpp core/model/message/fields.cpp
    core/model/schedule/cron.cpp core/model/schedule/cron_fields.cpp
    plugins/exec/members.cpp plugins/exec/reply.cpp plugins/lines/parsable_json.cpp
    runner/input/message_reader.cpp runner/input/text_window.cpp runner/input/value_reader.cpp)
list(TRANSFORM parsers PREPEND "${PROJECT_SOURCE_DIR}/")

add_executable(fuzzer ${parsers})
target_link_libraries(fuzzer PRIVATE fuzz_targets)
set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzz_targets PUBLIC -O1 -UNDEBUG ${checks})
target_compile_definitions(fuzz_targets PUBLIC _GLIBCXX_ASSERTIONS)
target_link_options(fuzzer PRIVATE ${checks})
