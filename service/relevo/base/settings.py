"""The RELEVO_* environment variables and the files in the data folder."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs

from relevo.base.errors import StartupError
from relevo.base.files import whole_file


class Settings(msgspec.Struct, frozen=True, rename=lambda name: f"RELEVO_{name.upper()}"):
    data_dir: str | None = None
    database_url: str | None = None
    master_key: str | None = None
    master_key_file: str | None = None
    admin_token: Annotated[str, msgspec.Meta(min_length=32)] | None = None
    archive_dir: str | None = None
    public_url: str | None = None
    url: str | None = None
    token: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    def __post_init__(self) -> None:
        if self.public_url and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", self.public_url):
            raise ValueError("RELEVO_PUBLIC_URL must be an address with no path, such as https://relevo.example.com.")

    def console_link(self, path: str) -> str | None:
        """For messages that leave the service. A request's Host header is never used, as its sender chooses it."""
        if self.public_url:
            return self.public_url.rstrip("/") + path
        return self.url_path.read_text().strip() + path if self.url_path.exists() else None

    @property
    def data_path(self) -> Path:
        return Path(self.data_dir).absolute() if self.data_dir else platformdirs.user_data_path("relevo")

    @property
    def master_key_path(self) -> Path:
        return Path(self.master_key_file) if self.master_key_file else self.data_path / "master.key"

    @property
    def master_key_place(self) -> str:
        return "the variable RELEVO_MASTER_KEY" if self.master_key else str(self.master_key_path)

    @property
    def postgres_path(self) -> Path:
        return self.data_path / "postgres"

    @property
    def archive_path(self) -> Path:
        return Path(self.archive_dir).absolute() if self.archive_dir else self.data_path / "archive"

    @property
    def admin_token_path(self) -> Path:
        return self.data_path / "admin.token"

    @property
    def url_path(self) -> Path:
        """Where the running service leaves its address for the admin commands."""
        return self.data_path / "url"


def read_settings() -> Settings:
    try:
        return msgspec.convert({name: value for name, value in os.environ.items() if value}, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise StartupError(f"Bad setting: {error}") from None


def write_secret(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with whole_file(path) as file:
        file.write(text.encode())
