"""The folder that a study is written to. It replaces only what the same study wrote and no one has changed."""

import os
import re
from collections.abc import Iterable, Mapping

from affectlab.errors import InputError, some
from affectlab.hashing import digest_bytes
from affectlab.storage import Location

OWNED = ".affectlab-study.json"  # by file: the study that wrote it, and hashes of what it wrote
PAGE, DOCUMENT = "index.html", "all.tables.tex"


class Folder:
    def __init__(self, path: str | os.PathLike[str], study: str, tables: Iterable[str], figures: Iterable[str]) -> None:
        """Refuses at once, so that no one trains for a day to be told then."""
        self.location, self.study = Location.of(path), study
        patterns = [
            *map(re.escape, (PAGE, DOCUMENT)),
            *(rf"{name}\.(md|csv|tex)" for name in tables),
            *(rf"{name}(\.\d+)?\.(png|pdf)" for name in figures),
        ]
        self._names = re.compile("|".join(patterns), re.IGNORECASE)
        try:
            if self.location.is_file():
                raise InputError(f"{self.location} is a file. Name a folder with --out.")
            self._check()
        except OSError as error:
            raise self._unwritable(error) from error

    def make(self) -> None:
        try:
            (self.location / OWNED).write_json(self._owned())
        except OSError as error:
            raise self._unwritable(error) from error

    def write(self, files: Mapping[str, bytes]) -> None:
        """Also removes what an earlier call drew under these names and this one does not."""
        try:
            before, owned = self._check(), self._owned()
            hashes = {name: digest_bytes([content]) for name, content in files.items()}
            # Both versions are ours until all is written, so an interruption leaves nothing that looks foreign.
            both = {name: [self.study, its, *owned.get(name, [])[1:]] for name, its in hashes.items()}
            (self.location / OWNED).write_json(owned | both)
            for name, content in files.items():
                (self.location / name).write(content)
            for name in set(before) - files.keys():
                (self.location / name).remove()
                del owned[name]
            (self.location / OWNED).write_json(owned | {name: [self.study, its] for name, its in hashes.items()})
        except OSError as error:
            raise self._unwritable(error) from error

    def _check(self) -> list[str]:
        """The files that this call would replace."""
        owned = self._owned()
        present = [info.base_name for info in self.location.listing() if self._names.fullmatch(info.base_name)]

        def is_ours(name: str) -> bool:
            study, *hashes = owned.get(name, [None])
            file = self.location / name
            return study == self.study and file.is_file() and digest_bytes([file.read()]) in hashes

        if foreign := [name for name in present if not is_ours(name)]:
            raise InputError(
                f"{self.location} has {some(foreign, 4)}, which this study did not write, or which has been changed "
                "since. Nothing of yours is overwritten: move it, or name another folder with --out."
            )
        return present

    def _owned(self) -> dict[str, list[str]]:
        try:
            return dict((self.location / OWNED).read_json_or({}))
        except (ValueError, TypeError):
            return {}

    def _unwritable(self, error: OSError) -> InputError:
        return InputError(f"{self.location} cannot be written: {error}. Name another folder with --out.")
