#include "workspace/append_watch.hpp"

#include "catch.hpp"

namespace traindiff::workspace {

TEST_CASE("only closes of the very file that a launch appends to show another program") {
  const fs::path folder = make_unique_folder(fs::temp_directory_path() / "traindiff-test-", "");
  const fs::path log = folder / "log";
  write_file_atomically(log, "a row\n");
  const FileStatus status = status_of(log);
  FileHistory history;
  history.add({{.act = Act::kAppended, .blind = true, .mode = status.mode, .file = status.identity},
               1,
               log});

  const bool is_replaced = GENERATE(false, true);
  if (is_replaced) write_file_atomically(log, "a file of which the history has not heard yet");
  AppendWatch watch;
  CHECK(watch.shared_files(history).empty());
  for (int i = 0; i < 2; ++i) write_all(open_file(log, O_WRONLY | O_APPEND), "more\n", log);
  watch.count_closes();
  CHECK(watch.shared_files(history).size() == (is_replaced ? 0 : 1));
  fs::remove_all(folder);
}

}  // namespace traindiff::workspace
