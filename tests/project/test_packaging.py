import json
import tomllib
from pathlib import Path

import jsonschema

from relevo.cli.published import published_files

ROOT = Path(__file__).parents[2]


def test_the_wheel_leaves_no_source_or_data_file_out():
    """A package missing from the list works in a checkout, and is silently absent once installed."""
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    shipped = set()
    for package in setup["packages"]:
        top, *below = [package] if package in setup["package-dir"] else package.split(".")
        folder = ROOT.joinpath(setup["package-dir"][top], *below)
        for pattern in ("*.py", *setup["package-data"]["*"]):
            shipped.update(folder.glob(pattern.replace("/**", "/**/*")))
    present = {path for folder in setup["package-dir"].values() for path in (ROOT / folder).rglob("*")}
    assert {path for path in present - shipped if path.is_file() and path.suffix != ".pyc"} == set()


def test_the_published_schemas_are_valid_and_current():
    for name, content in published_files().items():
        if name.endswith(".schema.json"):
            jsonschema.Draft202012Validator.check_schema(json.loads(content))
        assert json.loads((ROOT / "schemas" / name).read_bytes()) == json.loads(content), "run `make schemas`"
