"""Where each of a study's datasets is: at a path that was given, in synthetic data, or nowhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from affectlab.config import keys
from affectlab.config.schema import DataConfig
from affectlab.datasets.reading import index_dataset
from affectlab.errors import InputError, suggestion
from affectlab.hashing import code_version
from affectlab.imports import call
from affectlab.places import Places
from affectlab.progress import say
from affectlab.storage import Location
from affectlab.studies.files import Study
from affectlab.studies.schema import Settings
from affectlab.workload import find_workload

PATH = "data.path"
WRITTEN = "settings.json"  # last, so a folder that has it is whole


@dataclass(frozen=True)
class Source:
    layers: tuple[Settings, ...]
    absent: Mapping[str, str]  # by config key: what to set in order to have that dataset


class Sources:
    def __init__(self, study: Study, given: Settings) -> None:
        """`given` has the dotted settings of the study and the command line, and loses those that are datasets."""
        self.study, declared = study, study.file.datasets
        self.paths = {name: one.path for name, one in declared.items() if one.path}
        named = {key: given.pop(key) for key in list(given) if key.partition(".")[0] == "datasets"}
        for key in {one.key for one in declared.values()} & given.keys():
            if path := given.pop(key):
                self.paths[self._meant(key, path)] = path
        for key, path in named.items():
            if (name := key.partition(".")[2].removesuffix(".path")) not in declared:
                raise InputError(f"{key}: {study.origin} has no such dataset. {suggestion(name, declared)}")
            self.paths[name] = path
        self.paths = {name: path for name, path in self.paths.items() if path}
        for name, paths in self.paths.items():
            for path in paths if isinstance(paths, list) else [paths]:
                if not Location.of(str(path)).exists():
                    raise InputError(f"{path} does not exist. Check {self._key(name)}.")
        self.has_none = not self.paths and not given.get(PATH)

    def of(self, names: Sequence[str], synthetic: Settings | None) -> Source:
        layers, absent = [synthetic or {}], {}
        for key, name in self._chosen(names).items():
            dataset = self.study.file.datasets[name]
            if name in self.paths:
                layers += [dataset.settings, {key: self.paths[name]}]
            elif synthetic is not None and isinstance(dataset.synthetic, dict):
                layers.append(dataset.synthetic)
            else:
                absent[key] = f"{dataset.title or name} is absent. Set {self._key(name)}=PATH."
        return Source(tuple(layers), absent)

    def mismatches(self, names: Sequence[str], found_format: str) -> list[str]:
        """A block keeps the name of the paper's dataset, whatever was given in its place."""
        dataset = self.study.file.datasets.get(self._chosen(names).get(PATH, ""))
        if dataset is None or dataset.format in (None, found_format):
            return []
        title = dataset.title or dataset.format
        return [f"The data that stands for {title} is in the {found_format} format, so it may be another dataset."]

    def is_first(self, names: Sequence[str], key: str) -> bool:
        declared = self.study.file.datasets
        return all(self._key(name) == key for name in names if declared[name].key == key)

    def _chosen(self, names: Sequence[str]) -> dict[str, str]:
        """By config key. A table that names no dataset for a key is on the first one that has it."""
        declared = self.study.file.datasets
        return {one.key: name for name, one in reversed(declared.items())} | {declared[n].key: n for n in names}

    def _key(self, name: str) -> str:
        declared = self.study.file.datasets
        first = next(other for other, one in declared.items() if one.key == declared[name].key)
        return declared[name].key if name == first else f"datasets.{name}"

    def _meant(self, key: str, path: Any) -> str:
        """The dataset whose format this is, or else the first that the key stands for."""
        formats = {name: one.format for name, one in self.study.file.datasets.items() if one.key == key}
        if any(list(formats.values())[1:]):
            try:
                found = index_dataset(keys.build(DataConfig, {"path": path}), key).format
            except InputError:  # which is raised again, once the settings that may mend it are known
                found = ""
            return next((name for name, its in formats.items() if its == found), next(iter(formats)))
        return next(iter(formats))


def synthetic_settings(places: Places, workload_name: str) -> Settings:
    """Writes the workload's synthetic data, once for each version of its writer."""
    writer = find_workload(workload_name).synthesize
    root = places.home if places.storage.scheme else Path(places.storage.path)
    folder = Location.of(root / "synthetic" / f"{workload_name}-{code_version(writer.partition(':')[0])[:8]}")
    try:
        folder.parent.make_folder()
        with FileLock(f"{folder}.lock"):
            written = (folder / WRITTEN).read_json_or({})
            if written.get("folder") != folder.path:
                say("Writing synthetic data")
                folder.remove()
                folder.make_folder()
                written = {"folder": folder.path, "settings": call(writer, Path(folder.path), 0)}
                (folder / WRITTEN).write_json(written)
    except OSError as error:
        raise InputError(f"{root} cannot be written: {error}. Set AFFECTLAB_HOME.") from error
    return dict(written["settings"])
