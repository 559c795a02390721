"""The ways in which people pack a checkpoint. Each takes a path, and returns that of the result."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import tarfile
import zipfile
import zlib


def whole(suffix, compress):
    def pack(path):
        target = path.with_name(path.name + suffix)
        target.write_bytes(compress(path.read_bytes()))
        return target

    return pack


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True).stdout


def in_halves(compress):
    return lambda data: compress(data[: len(data) // 2]) + compress(data[len(data) // 2 :])


def tarred(suffix, mode="w", inside=None, **options):
    def pack(path):
        target = path.with_name(path.name + suffix)
        with tarfile.open(target, mode, **options) as archive:
            archive.add(path, inside or path.name)
        return target

    return pack


def zipped(method):
    def pack(path):
        target = path.with_name(path.name + ".zip")
        with zipfile.ZipFile(target, "w", method) as archive:
            for each in [path, *sorted(path.rglob("*"))]:
                archive.write(each, each.relative_to(path.parent))
        return target

    return pack


def one_after_another(first, second):
    return lambda path: second(first(path))


def without_a_name(pack):
    return lambda path: shutil.move(pack(path), path.with_name(f"download-{len(path.name)}"))


STREAMS = {
    "gzip": whole(".gz", gzip.compress),
    "zlib": whole(".z", zlib.compress),
    "xz": whole(".xz", lzma.compress),
    "lzma": whole(".lzma", lambda data: lzma.compress(data, lzma.FORMAT_ALONE)),
    "bzip2": whole(".bz2", bz2.compress),
    "zstd": whole(".zst", through("zstd")),
    "lz4": whole(".lz4", through("lz4")),
    "gzip in halves": whole(".gz", in_halves(gzip.compress)),
    "xz in halves": whole(".xz", in_halves(lzma.compress)),
    "bzip2 in halves": whole(".bz2", in_halves(bz2.compress)),
    "lz4 in halves": whole(".lz4", in_halves(through("lz4"))),
    "pzstd": whole(".zst", through("pzstd")),
    "zstd with a long window": whole(".zst", through("zstd", "--long=29")),
    "gzip with padding": whole(".gz", lambda data: gzip.compress(data) + bytes(700)),
    "gzip twice": whole(".gz.gz", lambda data: gzip.compress(gzip.compress(data))),
    "gzip without a name": without_a_name(whole(".gz", gzip.compress)),
}
ARCHIVES = {
    "tar": tarred(".tar"),
    "ustar": tarred(".tar", format=tarfile.USTAR_FORMAT),
    "GNU tar with long names": tarred(".tar", inside="d" * 150 + "/é", format=tarfile.GNU_FORMAT),
    "pax with long names": tarred(".tar", inside="模型/" + "d" * 150),
    "tgz": tarred(".tgz", "w:gz"),
    "tar.xz": tarred(".tar.xz", "w:xz"),
    "tar.zst": one_after_another(tarred(".tar"), STREAMS["zstd"]),
    "stored zip": zipped(zipfile.ZIP_STORED),
    "zip": zipped(zipfile.ZIP_DEFLATED),
    "zip with bzip2": zipped(zipfile.ZIP_BZIP2),
    "zip with LZMA": zipped(zipfile.ZIP_LZMA),
}
NESTED = {
    "gzip in a tar": one_after_another(STREAMS["gzip"], ARCHIVES["tar"]),
    "tgz in a zip": one_after_another(ARCHIVES["tgz"], ARCHIVES["zip"]),
}
