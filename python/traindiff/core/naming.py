"""Keeps names apart."""

from __future__ import annotations


class Names:
    """Hands out each name once: "model", then "model#2"."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def unique(self, name: str) -> str:
        count = self._uses[name] = self._uses.get(name, 0) + 1
        return name if count == 1 else self.unique(f"{name}#{count}")


def loss_name(index: int) -> str:
    return f"loss.{index}" if index else "loss"


def setting_name(setting: str) -> str:
    return f"optimizer:{setting}"
