"""Create, change, link and tag queues."""

from typing import Any

import click

from relevo.cli.named import rename_command
from relevo.cli.options import filter_option, folder_path, given, pairs
from relevo.cli.output import json_option, print_done, print_record, print_rows
from relevo.cli.queue_options import SETTINGS, queue_options, queue_settings
from relevo.cli.remote import Remote, segment

Texts = tuple[str, ...]
label_option = click.option("--label", "labels", multiple=True, help="Repeatable.")
property_option = click.option("--property", "properties", multiple=True, metavar="KEY=VALUE", help="Repeatable.")


@click.group("queues")
def command() -> None:
    """Create, change, link and tag queues."""


@command.command()
@click.argument("name")
@click.option("--folder", help="Shared, unless given.")
@click.option("--encrypted", is_flag=True, help="Encrypt its items. This cannot be changed later.")
@label_option
@property_option
@queue_options
@json_option
def create(
    name: str, folder: str | None, encrypted: bool, labels: Texts, properties: Texts, as_json: bool, **options: Any
) -> None:
    """Create a queue. A duration is seconds, or a number with s, m, h or d."""
    own = given(
        name=name, folder=folder, encrypted=encrypted, labels=labels, properties=pairs(properties, "--property")
    )
    _print(Remote().call("POST", "/queues", own | queue_settings(options)), as_json)


@command.command("list")
@click.option("--folder", help="Only the queues in this folder.")
@label_option
@property_option
@filter_option
@json_option
def list_queues(folder: str | None, labels: Texts, properties: Texts, filter: str | None, as_json: bool) -> None:
    """List the queues that you see, or those with every tag given."""
    queues = Remote().each("/queues", folder=folder, label=labels, property=properties, filter=filter)
    print_rows(
        queues,
        {
            "Name": "name",
            "Folders": lambda queue: ", ".join(queue["folders"]),
            "Options": lambda queue: ", ".join(on for on in ("paused", "encrypted", "unique_references") if queue[on]),
            "Retries": lambda queue: queue["retry"] and queue["retry"]["max_retries"],
            "Labels": lambda queue: ", ".join(queue["labels"]),
            "Description": "description",
        },
        as_json,
    )


@command.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a queue's settings."""
    _print(Remote().call("GET", _url(name)), as_json)


@command.command()
@click.argument("name")
@queue_options
@click.option("--unset", multiple=True, type=click.Choice(SETTINGS), metavar="SETTING", help="Such as retry or sla.")
@json_option
def edit(name: str, unset: Texts, as_json: bool, **options: Any) -> None:
    """Change the settings that are given, and leave the rest."""
    remote = Remote()
    if unset:  # Patching inside a setting that is off would turn it on.
        current = remote.call("GET", _url(name))
        unset = tuple(path for path in unset if _is_set(current, path))
    _print(remote.call("PATCH", _url(name), queue_settings(options, unset)), as_json)


command.add_command(rename_command("/queues", "Rename a queue. Robots must then ask for the new name."))


@command.command()
@click.argument("name")
@json_option
def pause(name: str, as_json: bool) -> None:
    """Hand out no more items. Those in progress carry on, and items can still be added."""
    print_done(Remote().call("PATCH", _url(name), {"paused": True}), f"Paused {name}.", as_json)


@command.command()
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Hand out items again, after a pause or a tripped breaker."""
    print_done(Remote().call("PATCH", _url(name), {"paused": False}), f"Resumed {name}.", as_json)


@command.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Even if it has unfinished items.")
@click.confirmation_option(prompt="Delete the queue and all its items for good?")
@json_option
def delete(name: str, force: bool, as_json: bool) -> None:
    """Delete a queue and all its items."""
    reply = Remote().call("DELETE", _url(name), force=force)
    print_done(reply, f"Deleted {name}.", as_json)


@command.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--folder", required=True)
@json_option
def link(names: Texts, folder: str, as_json: bool) -> None:
    """Put queues in another folder too."""
    reply = Remote().call("POST", "/links", {"folder": folder, "queues": names})
    print_done(reply, f"Linked {', '.join(names)} into {folder}.", as_json)


@command.command()
@click.argument("name")
@click.option("--folder", required=True)
@json_option
def unlink(name: str, folder: str, as_json: bool) -> None:
    """Take a queue out of one of its folders."""
    reply = Remote().call("DELETE", f"{_url(name)}/folders/{folder_path(folder)}")
    print_done(reply, f"Unlinked {name} from {folder}.", as_json)


@command.command()
@click.argument("name")
@click.option("--set", "wanted", multiple=True, metavar="FOLDER", help="Make these its folders; repeatable.")
@json_option
def folders(name: str, wanted: Texts, as_json: bool) -> None:
    """List or set a queue's folders."""
    remote, url = Remote(), f"{_url(name)}/folders"
    if wanted:
        remote.call("PUT", url, {"folders": wanted})
    print_rows(remote.each(url), {"Folder": "path", "Description": "description"}, as_json)


@command.command()
@click.argument("name")
@label_option
@property_option
@click.option("--remove-label", "old_labels", multiple=True, help="Repeatable.")
@click.option("--remove-property", "old_keys", multiple=True, metavar="KEY", help="Repeatable.")
@json_option
def tag(name: str, labels: Texts, properties: Texts, old_labels: Texts, old_keys: Texts, as_json: bool) -> None:
    """Add, change or remove some tags, and leave the rest."""
    values = dict.fromkeys(old_keys) | pairs(properties, "--property")
    change = {"add_labels": labels, "remove_labels": old_labels, "properties": values}
    queue = Remote().call("PATCH", f"{_url(name)}/tags", change)
    print_record({key: queue[key] for key in ("name", "labels", "properties", "more_properties")}, as_json)


@command.command()
@click.argument("name")
@filter_option
@json_option
def properties(name: str, filter: str | None, as_json: bool) -> None:
    """List all of a queue's properties."""
    print_rows(Remote().each(f"{_url(name)}/properties", filter=filter), {"Key": "key", "Value": "value"}, as_json)


def _url(name: str) -> str:
    return f"/queues/{segment(name)}"


def _print(queue: dict[str, Any], as_json: bool) -> None:
    if not as_json:
        schemas = {field: schema for field, schema in queue["schemas"].items() if schema is not None}
        queue = {"name": None} | {key: value for key, value in queue.items() if value is not False}
        queue |= {"schemas": schemas, "folder": None, "folders": ", ".join(queue["folders"])}
    print_record(queue, as_json)


def _is_set(settings: Any, path: str) -> bool:
    for step in path.split("."):
        settings = settings and settings[step]
    return settings is not None
