"""tools/tidy.py reads several sources as one, and must still find the faulty one."""

import json
import shutil

import pytest
from conftest import ROOT


@pytest.mark.skipif(not shutil.which("clang-tidy"), reason="tools/dev lint installs clang-tidy")
def test_a_fault_within_a_group_is_reported_each_time(work):
    bodies = {"a": "return 1;", "b": "return sizeof(sizeof(int));", "c": "return 3;"}
    entries = []
    for name, body in bodies.items():
        path = work.write(f"src/{name}.cpp", f"unsigned long {name}() {{ {body} }}\n")
        command = f"c++ -std=c++20 -c {path}"
        entries.append({"directory": str(work.folder), "file": str(path), "command": command})
    work.write("build/compile_commands.json", json.dumps(entries))

    for _ in ("cold", "warm"):
        result = work.execute("python", ROOT / "tools" / "tidy.py", "build", "stamps")

        assert result.returncode == 1 and "2 of 3 files are clean" in result.stdout, result
        assert "src/b.cpp:1:" in result.stdout
