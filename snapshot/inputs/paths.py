"""What a user may name as an input, and what a file's name and first bytes say of it."""

import os
from collections.abc import Iterable

Input = str | os.PathLike[str]
# Other people's code and tools' caches, whose own test data must not pass for runs.
IGNORED_FOLDERS = frozenset({"node_modules", "site-packages", ".git", ".gradle", ".venv", "__pycache__", "__MACOSX"})
HEAD_BYTES = 512
# Longer endings first.
_ENDINGS = {
    ".zip": "zip",
    ".tar": "tar",
    **dict.fromkeys((".tar.gz", ".tgz", ".gz"), "gzip"),
    **dict.fromkeys((".tar.bz2", ".tbz2", ".tbz", ".bz2"), "bzip2"),
    **dict.fromkeys((".tar.xz", ".txz", ".xz"), "xz"),
    **dict.fromkeys((".tar.zst", ".tzst", ".zst"), "zstd"),
    ".7z": "7z",
    ".rar": "rar",
}
_SIGNATURES = {
    (b"PK\3\4", b"PK\5\6", b"PK\7\10"): "zip",
    (b"\x1f\x8b\x08",): "gzip",
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): "bzip2",
    (b"\xfd7zXZ\0",): "xz",
    (b"\x28\xb5\x2f\xfd",): "zstd",
    (b"7z\xbc\xaf\x27\x1c",): "7z",
    (b"Rar!\x1a\x07",): "rar",
    (b"\x04\x22\x4d\x18",): "lz4",
}
# Programs and documents that happen to be zips.
_PACKAGES = (".jar", ".war", ".aar", ".apk", ".aab", ".ap_", ".ipa", ".whl", ".klib", ".nupkg", ".docx", ".xlsx")


def as_paths(inputs: Input | Iterable[Input]) -> list[str]:
    return [os.fspath(each) for each in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]


def kind_by_name(name: str) -> str | None:
    return next((kind for ending, kind in _ENDINGS.items() if name.lower().endswith(ending)), None)


def kind_by_content(head: bytes) -> str | None:
    return (
        "tar" if is_tar(head) else next((kind for marks, kind in _SIGNATURES.items() if head.startswith(marks)), None)
    )


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


def is_archive(name: str) -> bool:
    return kind_by_name(name) is not None


def is_package(name: str) -> bool:
    return name.lower().endswith(_PACKAGES)


def archive_stem(name: str) -> str:
    return next((name[: -len(ending)] for ending in _ENDINGS if name.lower().endswith(ending)), name)
