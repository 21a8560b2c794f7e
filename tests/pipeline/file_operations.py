"""A directory of input files, and the operations that users apply to it between loads."""

from dataclasses import dataclass, field
from itertools import count

from hypothesis import strategies as st

START_S = 1673640000  # 2023-01-13 20:00 UTC, so that a file's rows cross midnight
STEP_S = 1800
OPERATIONS = ("add", "grow", "shift_times", "shift_positions", "rename", "move_directory", "remove")
operation_lists = st.lists(st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 5)), min_size=1, max_size=7)


@dataclass
class InputFile:
    """Files with the same `vessel` share rows. Each has one reject."""

    vessel: int
    row_count: int
    offset_s: int = 0
    offset_deg: float = 0
    version: int = 0

    def to_csv(self):
        rows = (
            f"21900000{self.vessel},{START_S + self.offset_s + STEP_S * index},{5 + index / 50:.2f},"
            f"{50 + self.offset_deg},SHIP {self.vessel}\n"
            for index in range(self.row_count)
        )
        return "mmsi,time,lon,lat,name\nnonsense\n" + "".join(rows)


@dataclass
class InputFiles:
    files: dict[str, InputFile] = field(default_factory=dict)  # by relative path
    directory: str = "in"
    numbers: count = field(default_factory=count)

    def apply_operation(self, operation, choice):
        """Change the files. Return the path that `remove` deletes, or None."""
        if operation == "add" or not self.files:
            self.files[self._make_path(choice)] = InputFile(choice % 3, 6 + choice, version=next(self.numbers))
            return None
        path = sorted(self.files)[choice % len(self.files)]
        file = self.files[path]
        match operation:
            case "grow":
                file.row_count += 1 + 4 * choice
            case "shift_times":
                file.offset_s += (STEP_S, 5 * 3600, -86_400)[choice % 3]
            case "shift_positions":
                file.offset_deg += 0.25
            case "rename":
                self.files[self._make_path(choice)] = self.files.pop(path)
                return None
            case "move_directory":
                self.directory = f"in-{next(self.numbers)}"
                self.files = {f"{self.directory}/{path.partition('/')[2]}": file for path, file in self.files.items()}
                return None
            case "remove":
                del self.files[path]
                return path
        file.version = next(self.numbers)
        return None

    def _make_path(self, choice):
        """Names of deleted and renamed files are used again."""
        paths = (f"{self.directory}/{(choice + offset) % 9}.csv" for offset in count())
        return next(path for path in paths if path not in self.files)
