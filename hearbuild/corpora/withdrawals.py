"""The speakers and recordings that were taken down in a work folder, and must stay out of it."""

from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hearbuild.corpora.names import Names
from hearbuild.errors import InputError
from hearbuild.storage.files import expand_home, write_bytes


class RightsFile(BaseModel):
    """A private file under `rights/`."""

    format_version: Literal[1] = 1

    def write(self, path: Path) -> None:
        write_bytes(path, self.model_dump_json().encode() + b"\n")


_File = TypeVar("_File", bound=RightsFile)


def rights_folder(work: Path) -> Path:
    return expand_home(work) / "rights"


def read_stored(model: type[_File], path: Path) -> _File | None:
    """None if there is no such file."""
    try:
        return model.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError as error:
        raise InputError(
            f"{path}: is damaged, or from a newer hearbuild. Restore it, or upgrade."
        ) from error


class Withdrawal(BaseModel):
    """One takedown's request."""

    model_config = ConfigDict(frozen=True)

    speakers: tuple[str, ...] = ()
    recordings: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()  # of those recordings, so that a new name does not help
    finished: bool = False


class Withdrawals(RightsFile):
    """Every takedown of a work folder, oldest first."""

    takedowns: list[Withdrawal] = Field(default_factory=list)

    @classmethod
    def of(cls, work: Path | None) -> Self:
        return (work and read_stored(cls, _path(work))) or cls()

    def save(self, work: Path) -> None:
        self.write(_path(work))

    @property
    def release_version(self) -> int:
        return 1 + len(self.takedowns)

    @property
    def names(self) -> tuple[Names, Names]:
        return self.speakers, self.recordings

    @property
    def speakers(self) -> Names:
        return Names(name for takedown in self.takedowns for name in takedown.speakers)

    @property
    def recordings(self) -> Names:
        return Names(name for takedown in self.takedowns for name in takedown.recordings)


def check_no_takedown_is_open(work: Path) -> None:
    if not all(takedown.finished for takedown in Withdrawals.of(work).takedowns):
        raise InputError(
            f"{work}: a takedown has not finished here. Finish it with `hearbuild takedown {work}`."
        )


def _path(work: Path) -> Path:
    return rights_folder(work) / "withdrawn.json"
