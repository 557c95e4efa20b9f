"""Turn queues and triggers exported from UiPath Orchestrator into a file for `relevo apply`."""

from pathlib import Path

import click

from relevo.base.errors import Problem
from relevo.cli.output import cell
from relevo.config.yaml_text import write_yaml
from relevo.orchestrator.importing.converting import convert_rows
from relevo.orchestrator.importing.exports import read_rows


@click.command("import-orchestrator")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(files: tuple[Path, ...]) -> None:
    """Print the configuration that FILES describe. They are CSV exports, or workbooks, of queues and of triggers.

    What is not carried over is listed on stderr. If a whole row is left out, the exit status is 1.
    """
    rows = []
    for path in files:
        try:
            rows += read_rows(path)
        except Problem as problem:
            raise click.ClickException(f"{path.name}: {problem.detail}") from None
    plan, refused = convert_rows(rows)
    click.echo(write_yaml(plan.configuration()).encode(), nl=False)
    for title, lines in ("Not carried over", plan.notes), ("Rows left out", refused):
        if lines:
            click.echo("\n  ".join([f"{title}:", *(cell(line).plain for line in lines)]), err=True)
    if refused:
        raise SystemExit(1)
