"""YAML in which a value stays text until the config gives it a type.

So `1e-4` is a number where a number is wanted, while a class called `no` or a subject `007` stays as written.
"""

import re
from typing import Any

import yaml

from affectlab.errors import InputError

MAX_BYTES = 1 << 20


class _TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012 (PyYAML's own way to start from none)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TextLoader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"^(?:~|null|)$"), ["~", "n", ""])
_TextLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"^<<$"), ["<"])


def parse(text: str | bytes, origin: str) -> Any:
    if len(text) > MAX_BYTES:
        raise InputError(f"{origin} is larger than 1 MiB, which no recipe or search space needs. Check the path.")
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{origin} is not YAML text. Save it as UTF-8.") from error


def parse_mapping(text: bytes, origin: str) -> dict[str, Any]:
    document = parse(text, origin)
    if not isinstance(document, dict):
        raise InputError(f"{origin} must hold `key: value` lines.")
    return document
