"""The functions of `github.write`."""

from base64 import b64encode
from typing import Annotated, Literal

from pydantic import Field

from wakeful.engine.summaries import brief
from wakeful.tools.connectors.answers import expect
from wakeful.tools.connectors.connector import Json, Text, pick, summary
from wakeful.tools.connectors.github.reading import Number, Repo, at
from wakeful.tools.services.api import Api

Names = list[str] | None
# With a colon, `owner:branch` would bring in the commits of a fork that is outside the scope.
Branch = Annotated[str, Field(pattern=r"^[^\s:]+$")]


def _update_summary(_: Api, repo: str, number: int, **fields: object) -> str:
    changes = [
        f"{name} to {brief(value) or 'nothing'}" for name, value in fields.items() if value is not None
    ]
    return f"In {repo}#{number}, set {'; '.join(changes) or 'nothing'}"


def _release_summary(_: Api, repo: str, tag: str, draft: bool, **__: object) -> str:
    return f"{'Draft' if draft else 'Publish'} the release {brief(tag)} of {repo}"


@summary("Open an issue in {repo}: {title}")
def create_issue(
    api: Api, repo: Repo, title: Text, body: str = "", labels: Names = None, assignees: Names = None
) -> Json:
    """Open an issue."""
    fields = {"title": title, "body": body, "labels": labels, "assignees": assignees}
    return pick(api.json("POST", at(repo, "issues"), fields), "number", "html_url")


@summary(_update_summary)
def update_issue(
    api: Api,
    repo: Repo,
    number: Number,
    state: Literal["open", "closed"] | None = None,
    title: Text | None = None,
    body: str | None = None,
    labels: Names = None,
    assignees: Names = None,
) -> Json:
    """Close, reopen or edit an issue or a pull request. Labels and assignees replace those that it has."""
    fields = {"state": state, "title": title, "body": body, "labels": labels, "assignees": assignees}
    return pick(api.json("PATCH", at(repo, "issues", number), fields), "number", "state", "html_url")


@summary("Label {repo}#{number} with {labels}")
def add_labels(
    api: Api, repo: Repo, number: Number, labels: Annotated[list[str], Field(min_length=1)]
) -> Json:
    """Add labels to an issue or a pull request, and keep those that it has."""
    now = api.json("POST", at(repo, "issues", number, "labels"), {"labels": labels})
    return {"labels": [label["name"] for label in expect(now, list[Json], "the body")]}


@summary("Comment on {repo}#{number}: {body}")
def add_comment(api: Api, repo: Repo, number: Number, body: Text) -> Json:
    """Comment on an issue or a pull request."""
    return pick(api.json("POST", at(repo, "issues", number, "comments"), {"body": body}), "id", "html_url")


@summary("Make the branch {branch} from {start} in {repo}")
def create_branch(api: Api, repo: Repo, branch: Branch, start: Branch) -> Json:
    """Make a branch from the head of the branch `start`."""
    head = api.get(at(repo, "git", "ref", "heads", *start.split("/")))["object"]["sha"]
    return pick(
        api.json("POST", at(repo, "git", "refs"), {"ref": f"refs/heads/{branch}", "sha": head}), "ref"
    )


@summary("Commit {path} to {branch} in {repo}: {message}")
def put_file(
    api: Api,
    repo: Repo,
    path: Text,
    content: str,
    message: Text,
    branch: Branch,
    sha: Annotated[str | None, Field(description="To replace a file: the sha that it was read with.")] = None,
) -> Json:
    """Commit the whole text of one file to a branch."""
    encoded = b64encode(content.encode(errors="replace")).decode()
    fields = {"message": message, "content": encoded, "branch": branch, "sha": sha}
    made = api.json("PUT", at(repo, "contents", *path.split("/")), fields)
    return {"sha": expect(made["content"], Json, "`content`")["sha"], "commit": made["commit"]["html_url"]}


@summary("Open a pull request from {head} into {base} in {repo}: {title}")
def create_pull_request(
    api: Api, repo: Repo, title: Text, head: Branch, base: Branch, body: str = "", draft: bool = False
) -> Json:
    """Open a pull request from the branch `head` into `base`."""
    fields = {"title": title, "head": head, "base": base, "body": body, "draft": draft}
    return pick(api.json("POST", at(repo, "pulls"), fields), "number", "html_url")


@summary("Review {repo}#{number} with {event}: {body}")
def review_pull_request(
    api: Api,
    repo: Repo,
    number: Number,
    body: Text,
    event: Literal["COMMENT", "APPROVE", "REQUEST_CHANGES"] = "COMMENT",
) -> Json:
    """Review a pull request."""
    review = api.json("POST", at(repo, "pulls", number, "reviews"), {"body": body, "event": event})
    return pick(review, "state", "html_url")


@summary("Merge {repo}#{number} at {head_sha}, by {method}")
def merge_pull_request(
    api: Api,
    repo: Repo,
    number: Number,
    head_sha: Annotated[
        Text, Field(description="As it was read. Nothing is merged if more was pushed since.")
    ],
    method: Literal["merge", "squash", "rebase"] = "merge",
) -> Json:
    """Merge a pull request."""
    merged = api.json("PUT", at(repo, "pulls", number, "merge"), {"sha": head_sha, "merge_method": method})
    return pick(merged, "merged", "sha")


@summary(_release_summary)
def create_release(
    api: Api, repo: Repo, tag: Text, name: str = "", body: str = "", draft: bool = True
) -> Json:
    """Make a release, as a draft unless `draft` is false. A new tag goes on the default branch."""
    fields = {"tag_name": tag, "name": name or tag, "body": body, "draft": draft}
    return pick(api.json("POST", at(repo, "releases"), fields), "tag_name", "draft", "html_url")


FUNCTIONS = (
    create_issue,
    update_issue,
    add_labels,
    add_comment,
    create_branch,
    put_file,
    create_pull_request,
    review_pull_request,
    merge_pull_request,
    create_release,
)
