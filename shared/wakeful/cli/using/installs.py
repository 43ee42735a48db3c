"""`wakeful install` and `wakeful installs`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from wakeful.cli.addresses import address_of, route
from wakeful.cli.options import Yes
from wakeful.cli.output import AsJson, echo, print_items, print_json, print_result, warn
from wakeful.cli.prompts import confirm
from wakeful.cli.session import client, install_id
from wakeful.cli.using.terms import lines_of, lines_of_changes
from wakeful.cli.using.trigger import description_of, state_of
from wakeful.errors import Invalid, Refused
from wakeful.manifest.trigger_kinds import DEFINITIONS
from wakeful.remedies import read_remedy
from wakeful.sdk.client import path

Name = Annotated[str, typer.Argument(metavar="INSTALL", help="Its id, or @publisher/slug.")]
PolicyFile = Annotated[
    Path | None, typer.Option("--policy", help="Your own wakeful.json, to tighten the agent's policy.")
]
Model = Annotated[str | None, typer.Option("--model", metavar="ID", help="provider:model")]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


def install(
    agent: Annotated[str, typer.Argument(metavar="@publisher/slug")],
    policy: PolicyFile = None,
    model: Model = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show all that an agent may use, then install it and start its triggers."""
    address, choices, deployment = address_of(agent), _choices(policy, model), client()
    entry = deployment.call("GET", route("catalogue", address))
    body = {"agent": address, **choices}
    pinned = entry["install"] and deployment.call("GET", path("installs", entry["install"]))["pinned"]
    if pinned:
        warn(f"Your install is pinned to {pinned}, and stays as it is.")
    elif terms := entry["terms"]:  # If there are none, the POST below fails with the reason.
        (warn if as_json else echo)("\n".join(lines_of(terms)))
        confirm(f"{'Keep' if entry['install'] else 'Install'} it on these terms?", yes)
        body |= {"terms": terms["digest"], "accept_notice": True}
    made = deployment.call("POST", "/v1/installs", body)
    if as_json:
        print_json(made)
    else:
        done = "is installed already" if entry["install"] else "is installed"
        echo(f"{address} {made['version']} {done}, as {made['id']}. Talk to it: wakeful chat {made['id']}")
        for trigger in made["terms"]["triggers"]:
            kind = DEFINITIONS.get(trigger["kind"])  # A newer deployment may have kinds that this CLI lacks.
            if kind and kind.words.setup and not entry["install"]:
                echo(str(replace(kind.words.setup, subject=f"{made['id']} {trigger['name']}")))
    advise(made)


@app.command("list")
def list_installs(as_json: AsJson = False) -> None:
    """Your installs."""
    found = list(client().items("/v1/installs"))
    rows = ([i["id"], i["agent"], i["version"], i["model"], _state(i)] for i in found)
    print_items(
        as_json, found, ["id", "agent", "version", "model", "note"], rows, "You have installed nothing yet."
    )


@app.command()
def search(
    words: Annotated[list[str] | None, typer.Argument(metavar="[WORDS]")] = None, as_json: AsJson = False
) -> None:
    """The agents, services and skills that are listed here."""
    found = list(client().items("/v1/catalogue", q=" ".join(words or ())))
    rows = ([e["id"], e["kind"], e["version"], e["total_price"] or "", e["summary"][:60]] for e in found)
    print_items(
        as_json, found, ["id", "kind", "version", "credits", "description"], rows, "Nothing was found."
    )


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """What an install may use, and what it lacks."""
    deployment = client()
    found = deployment.call("GET", path("installs", install_id(deployment, name)))
    triggers = list(deployment.items(path("installs", found["id"], "triggers")))
    if as_json:
        return print_json(found | {"triggers": triggers})
    # The terms say how a trigger starts out, and leave out those that the agent has made since.
    terms = lines_of(found["terms"] | {"triggers": []})
    echo("\n".join([f"{found['id']} runs on {found['runs_on']}.", *terms, *["It wakes:"] * bool(triggers)]))
    for trigger in triggers:
        line = f"{trigger['name']} ({state_of(trigger)}): {description_of(trigger)}"
        why = f". {trigger['paused_because']}" if trigger["paused"] else ""
        echo("  " + " ".join(f"{line}{why}".split()))
    if found["pinned"]:
        echo(_release_of(found))
    if found["policy"]:
        echo("Your own policy tightens this:")
        print_json(found["policy"])
    return advise(found)


@app.command("set")
def configure(
    name: Name,
    policy: PolicyFile = None,
    model: Model = None,
    no_policy: Annotated[bool, typer.Option("--no-policy", help="Remove your own policy.")] = False,
    default_model: Annotated[bool, typer.Option("--default-model", help="Use the agent's default.")] = False,
    pin: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Move to this release, and stay on it.")
    ] = None,
    unpin: Annotated[bool, typer.Option("--unpin", help="Follow the current release again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Change your own policy or model for an install, or pin it to a version."""
    chosen = _choices(policy, model) | ({} if pin is None else {"pinned": pin})
    removed = [
        key for key, flag in (("policy", no_policy), ("model", default_model), ("pinned", unpin)) if flag
    ]
    if chosen.keys() & removed:
        raise typer.BadParameter("Give a policy, a model or a pin, or remove it, and not both.")
    if not (body := chosen | dict.fromkeys(removed)):
        raise typer.BadParameter("Give --policy, --model, --pin, --no-policy, --default-model or --unpin.")
    deployment = client()
    changed = deployment.call("PATCH", path("installs", install_id(deployment, name)), body)
    own = "with" if changed["policy"] else "without"
    runs_on = f"It runs on {changed['runs_on']}, {own} a policy of your own."
    print_result(as_json, changed, _release_of(changed) if body.keys() == {"pinned"} else runs_on)
    advise(changed)


@app.command()
def update(name: Name, yes: Yes = False, as_json: AsJson = False) -> None:
    """See what a waiting update would allow, and consent to it."""
    deployment = client()
    own = path("installs", install_id(deployment, name))
    waiting = deployment.call("GET", f"{own}/update")
    if waiting["problem"]:
        raise Refused(waiting["problem"])
    if not waiting["available"]:
        found = deployment.call("GET", own)
        settled = _release_of(found) if found["pinned"] else "It is up to date."
        return print_result(as_json, found, found["withdrawal"] or settled)
    price = [f"It costs {waiting['terms']['price']:,} credits, once."] if waiting["terms"]["price"] else []
    tell = warn if as_json else echo
    tell("\n".join(lines_of_changes(waiting["changes"])))
    if lines := [*waiting["widenings"], *price]:
        tell("\n".join(f"- {' '.join(line.split())}" for line in lines))
        confirm("Allow this?", yes)
    updated = deployment.call("POST", f"{own}/update", {"terms": waiting["terms"]["digest"]})
    print_result(as_json, updated, f"{updated['agent']} is updated, at {updated['version']}.")
    return advise(updated)


@app.command()
def remove(name: Name, yes: Yes = False) -> None:
    """Stop an install, and delete its conversations, history and workspace."""
    deployment = client()
    own = path("installs", install_id(deployment, name))
    found = deployment.call("GET", own)
    agent = found["agent"]
    if found["withdrawal"]:
        lost = f" The {found['paid']:,} credits that you paid are not refunded." if found["paid"] else ""
        warn(f"warning: {found['withdrawal']}{lost}")
    confirm(f"Remove {agent}, with its conversations, history and workspace?", yes)
    deployment.call("DELETE", own)
    echo(f"Removed {agent}.")


def advise(install: Any) -> None:
    for connection in install["missing_connections"]:
        warn(f"warning: It needs your {connection} account. Run `wakeful connect {connection}`.")
    for warning in install["warnings"]:
        warn(f"warning: {warning}")
    if remedy := read_remedy(install):
        warn(str(remedy))
    for webhook in install["removed_webhooks"]:
        name, until = webhook["name"], webhook["kept_until"]
        warn(f"warning: An update removed the webhook {name}. Its URL is kept until {until}.")
    if install["withdrawal"]:
        warn(f"warning: {install['withdrawal']}")
    if (held := install["held"]) and install["source"] == "draft":
        warn(f"warning: It runs an earlier draft. {held['problem'] or ' '.join(held['widenings'])}")
    elif held:
        warn(f"warning: An update is held back. See it with `wakeful installs update {install['id']}`.")


def _choices(policy: Path | None, model: str | None) -> dict[str, Any]:
    chosen: dict[str, Any] = {} if model is None else {"model": model}
    if policy:
        from wakeful.manifest.rules.policy import parse_policy

        try:
            chosen["policy"] = parse_policy(policy.read_bytes(), str(policy)).written()
        except OSError as error:
            raise Invalid(f"The policy {policy} cannot be read: {error.strerror}.") from None
    return chosen


def _release_of(install: Any) -> str:
    version, pinned, latest = install["version"], install["pinned"], install["latest"]
    if pinned is None:
        return f"It is at {version}, and follows the current release."
    state = f"It is pinned to {pinned}" + ("." if pinned == version else f", and stays at {version} for now.")
    return f"{state} The current release is {latest}." if latest not in (None, pinned) else state


def _state(install: Any) -> str:
    if install["withdrawal"]:
        return "withdrawn"
    if install["held"] and install["source"] == "draft":
        return "an earlier draft"
    if held := install["held"]:
        return "its update is broken" if held["problem"] else "an update waits for your consent"
    notes = {
        "draft": install["source"] == "draft",
        "pinned": install["pinned"],
        "observed": install["observed"],
    }
    return ", ".join(note for note, applies in notes.items() if applies)
