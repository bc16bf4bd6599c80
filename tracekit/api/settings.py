"""Where a call's options come from, and which files it must not overwrite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracekit.api.outputs import PathLike
from tracekit.options.options import Options, input_paths
from tracekit.read.config import DEFAULT_FILES, Config, read_config


def named_config(path: PathLike | None) -> Config:
    """A Python call reads a config file only when it is given one."""
    return read_config(Path(path)) if path else Config()


def command_config(path: Path | None) -> Config:
    """A command also reads the working folder's config file."""
    return read_config(path)


def options_of(config: PathLike | None, keywords: Mapping[str, object]) -> Options:
    return named_config(config).options_with(keywords)


def command_options(flags: Mapping[str, Any], **defaults: str) -> Options:
    """The options that a command's flags give, over those of the config file that `config` names."""
    given = {name: value for name, value in flags.items() if name != "config"}
    return command_config(flags["config"]).options_with(given, **defaults)


def inputs_of(options: Options, *others: Path | None) -> list[Path]:
    return [*input_paths(options), *filter(None, others), *DEFAULT_FILES]
