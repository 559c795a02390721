"""What software a run really loaded."""

import base64
import hashlib
import os
import shutil

import pytest

TRAIN = """
    import toy
    open("result.txt", "w").write(str(toy.RATE))
"""


def install(site, version, files):
    """Lays a package out as pip does."""
    lines = []
    metadata = f"toy-{version}.dist-info"
    files = {**files, f"{metadata}/METADATA": f"Name: toy\nVersion: {version}\n".encode()}
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        lines.append(f"{name},sha256={digest},{len(content)}\r\n")
    (site / metadata / "RECORD").write_text("".join(lines) + f"{metadata}/RECORD,,\r\n")


@pytest.fixture
def site(work):
    site = work.root / "site-packages"
    install(site, "1.0", {"toy/__init__.py": b"__version__ = '1.0'; RATE = 1\n"})
    work.environment.update(PYTHONPATH=str(site), PYTHONDONTWRITEBYTECODE="1")
    work.write("train.py", TRAIN)
    return site


def record(work, name):
    result = work.run("record", "--out", name, "--artifacts", "*.txt", "--", "python", "train.py")
    assert result.status == 0, result
    return result


def changes(work):
    result = work.report("diff", "a", "b")
    return result, {row["name"]: row for row in result["tables"].get("changes", [])}


def test_a_newer_version_copied_over_a_package(work, site):
    assert "warning" not in record(work, "a").text
    module = site / "toy" / "__init__.py"
    before = module.stat()
    module.write_text("__version__ = '1.0'; RATE = 2\n")
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert "toy 1.0 was modified after it was installed: toy/__init__.py" in record(work, "b").text

    result, changed = changes(work)
    assert (result["causes"][0]["id"], list(changed)) == ("software", ["modified toy"])


def test_a_library_that_is_linked_from_another_environment_shadows_nothing(work, site):
    other = work.root / "other/site-packages"
    install(other, "2.0", {"toy/__init__.py": b""})
    work.execute("cc", "-shared", "-o", other / "libtoy.so", work.write("toy.c", "int toy;"))
    (site / "libtoy.so").symlink_to(other / "libtoy.so")
    work.write("train.py", f"{TRAIN}    import ctypes; ctypes.CDLL('{site}/libtoy.so')")

    assert "was imported from" not in record(work, "a").text


def test_a_shadowed_package(work, site):
    record(work, "a")
    copy = work.write("toy.py", "__version__ = '1.0'; RATE = 2")

    assert f"toy was imported from {copy}" in record(work, "b").text

    assert changes(work)[0]["causes"][0]["evidence"].startswith(
        "the second run imported another copy of toy, although 1.0 is installed"
    )


@pytest.mark.parametrize(("version", "change"), [("2.0", "package toy"), ("1.0", "build toy")])
def test_another_version_or_build(work, site, version, change):
    record(work, "a")
    shutil.rmtree(site)
    install(site, version, {"toy/__init__.py": b"RATE = 2\n"})
    record(work, "b")

    result, changed = changes(work)

    assert result["causes"][0]["evidence"].startswith(change)
    assert (changed[change]["area"], result["warnings"]) == ("software", [])


def test_an_unused_package_is_listed_and_not_blamed(work, site):
    work.write("train.py", "import os; open('result.txt', 'w').write(os.urandom(8).hex())")
    record(work, "a")
    shutil.rmtree(site)
    install(site, "2.0", {})
    record(work, "b")

    result, changed = changes(work)

    assert changed["package toy"]["area"] == "installed"
    assert "software" not in [cause["id"] for cause in result["causes"]]


def test_a_large_native_library_is_read_once_it_has_been_touched(work, site):
    work.write("rate.c", "int rate(void) { return 1; }")
    assert work.execute("cc", "-shared", "-o", "rate.so", "rate.c").returncode == 0
    library = (work.folder / "rate.so").read_bytes() + bytes(9 << 20)
    source = b"import ctypes; RATE = ctypes.CDLL(__path__[0] + '/rate.so').rate()"
    install(site, "1.0", {"toy/__init__.py": source, "toy/rate.so": library})
    assert "warning" not in record(work, "a").text
    assert work.execute("sha256sum", "--check", "a/loaded.sha256").stdout.count("rate.so: OK") == 1

    path = site / "toy" / "rate.so"
    before = path.stat()
    for name, last_byte in (("b", b"x"), ("c", b"\0")):
        path.write_bytes(library[:-1] + last_byte)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

        assert ("toy/rate.so changed" in record(work, name).text) == (last_byte == b"x")


def test_the_commit_and_an_edited_script(work, site):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "train.py"], [*identity, "commit", "-m", "first"]):
        assert work.execute("git", *words).returncode == 0
    options = ["--artifacts", "*.txt", "--", "python", "train.py"]
    work.run("check", "--baseline", "b", "--update", *options)
    commit = work.execute("git", "rev-parse", "HEAD").stdout.strip()
    assert f"git commit = {commit}\n" in (work.folder / "b").read_text()
    work.write("train.py", TRAIN.replace("RATE", "RATE + 1"))

    result = work.report("check", "--baseline", "b", *options)

    assert [(cause["id"], cause["file"]) for cause in result["causes"]] == [
        ("software", "train.py")
    ]
    last = result["tables"]["changes"][-1]
    assert (last["name"], last["a"], last["b"]) == ("git changes", "none", "dirty: train.py")


def test_a_native_program_lists_its_libraries(work):
    work.run("record", "--out", "a", "--", "native_training", "2")

    listing = (work.folder / "a" / "loaded.sha256").read_text()

    assert "/native_training\n" in listing and "/libc." in listing
