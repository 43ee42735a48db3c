"""The functions of `github.read`."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field

from wakeful.charsets import text_of
from wakeful.errors import Invalid
from wakeful.tools.connectors.answers import expect, from_base64
from wakeful.tools.connectors.connector import DayOrTime, Json, Text, parse_time, pick
from wakeful.tools.services.api import Api, clip, query_of, segment

Repo = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$", description="owner/name")]
Number = Annotated[int, Field(ge=1)]
State = Literal["open", "closed", "all"]
PAGE = 30
SEARCH_PAGE, SEARCH_LIMIT = 100, 1000  # GitHub returns no more results, however many match.
SHORT_BODY, FULL_BODY = 500, 20_000


def at(repo: str, *rest: object) -> str:
    return "/repos/" + "/".join(map(segment, (*repo.split("/"), *rest)))


def list_repos(api: Api, page: Number = 1) -> Json:
    """List the person's repositories, the most recently pushed first."""
    repos, next_page = _page(api, "/user/repos", page, per_page=100, sort="pushed")
    fields = ("full_name", "description", "private", "default_branch", "pushed_at")
    return {"repos": [pick(r, *fields) for r in repos if api.allows(r["full_name"])], "next_page": next_page}


def list_pull_requests(api: Api, repo: Repo, state: State = "open", page: Number = 1) -> Json:
    """List pull requests, the most recently updated first."""
    pulls, next_page = _page(api, at(repo, "pulls"), page, state=state, sort="updated", direction="desc")
    return {"pull_requests": [_item(pull) for pull in pulls], "next_page": next_page}


def list_merged_pull_requests(
    api: Api,
    repo: Repo,
    since: DayOrTime,
    until: DayOrTime,
    base: Annotated[str | None, Field(pattern=r'^[^\s":]+$', description="Only into this branch.")] = None,
) -> Json:
    """List all the pull requests that were merged between two dates, both included, oldest first."""
    first, last = _iso_time(since), _iso_time(until, end=True)
    if first > last:
        raise Invalid("`since` is later than `until`. Swap them.")
    query = f"is:pr is:merged merged:{first}..{last}" + (f" base:{base}" if base else "")
    pulls: dict[int, Json] = {}
    partial = False
    for page in range(1, SEARCH_LIMIT // SEARCH_PAGE + 1):
        found = _search(api, repo, query, page=page, per_page=SEARCH_PAGE, sort="created", order="asc")
        pulls |= {pull["number"]: _item(pull) for pull in found["items"]}
        partial = partial or found["incomplete_results"] or found["total_count"] > SEARCH_LIMIT
        if page * SEARCH_PAGE >= found["total_count"]:
            break
    return {
        "incomplete": "GitHub gave only some of them. Ask for shorter periods." if partial else None,
        "count": len(pulls),
        "pull_requests": sorted(pulls.values(), key=lambda pull: pull["merged_at"] or ""),
    }


def get_pull_request(api: Api, repo: Repo, number: Number) -> Json:
    """Read a pull request, with its reviews. Its conversation is read like an issue's."""
    pull = api.get(at(repo, "pulls", number))
    reviews, more = _page(api, at(repo, "pulls", number, "reviews"), 1, per_page=100)
    return {
        **_item(pull, FULL_BODY),
        **pick(pull, "mergeable", "additions", "deletions", "changed_files"),
        "head_sha": pull["head"]["sha"],
        "reviews": [{"author": _login(r), **pick(r, "state", "body", "submitted_at")} for r in reviews],
        "more_reviews": bool(more) or None,
    }


def list_pull_request_files(api: Api, repo: Repo, number: Number, page: Number = 1) -> Json:
    """List the files that a pull request changes, with their patches."""
    files, next_page = _page(api, at(repo, "pulls", number, "files"), page)
    listed = [pick(f, "filename", "status", "additions", "deletions", "patch") for f in files]
    return {"files": listed, "next_page": next_page}


def list_issues(
    api: Api,
    repo: Repo,
    state: State = "open",
    labels: list[str] | None = None,
    updated_since: DayOrTime | None = None,
    page: Number = 1,
) -> Json:
    """List issues that have all the given labels, the most recently updated first."""
    filters: Json = {
        "labels": ",".join(labels) if labels else None,
        "since": updated_since and _iso_time(updated_since),
    }
    issues, next_page = _page(api, at(repo, "issues"), page, state=state, sort="updated", **filters)
    return {"issues": [_item(each) for each in issues if "pull_request" not in each], "next_page": next_page}


def get_issue(api: Api, repo: Repo, number: Number, page: Number = 1) -> Json:
    """Read an issue, or the conversation of a pull request, with a page of its comments."""
    issue = api.get(at(repo, "issues", number))
    comments, next_page = _page(api, at(repo, "issues", number, "comments"), page)
    listed = [
        {"author": _login(c), "created_at": c["created_at"], "body": clip(c["body"], FULL_BODY)}
        for c in comments
    ]
    return _item(issue, FULL_BODY) | {"comments": listed, "next_page": next_page}


def search_issues(
    api: Api,
    repo: Repo,
    query: Annotated[
        Text, Field(description="Words and GitHub's qualifiers, such as `crash label:bug is:open`.")
    ],
    kind: Literal["issue", "pr"] = "issue",
    page: Number = 1,
) -> Json:
    """Search the issues or the pull requests of one repository."""
    if re.search(r"\b(repo|org|user|owner):", query, re.I):
        raise Invalid("The query may not name a repository, an owner or a user. `repo` says where to search.")
    found = _search(api, repo, f"is:{kind} {query}", page=page, per_page=PAGE)
    more = found["items"] and page * PAGE < min(found["total_count"], SEARCH_LIMIT)
    return {"items": [_item(each) for each in found["items"]], "next_page": page + 1 if more else None}


def list_commits(
    api: Api,
    repo: Repo,
    branch: Text | None = None,
    since: DayOrTime | None = None,
    until: DayOrTime | None = None,
    page: Number = 1,
) -> Json:
    """List the commits of a branch, or of the default one, newest first."""
    period: Json = {"since": since and _iso_time(since), "until": until and _iso_time(until, end=True)}
    commits, next_page = _page(api, at(repo, "commits"), page, sha=branch, **period)
    listed = [
        {
            "sha": c["sha"],
            **pick(c["commit"].get("author", {}), "name", "date"),
            "message": clip(c["commit"]["message"], SHORT_BODY),
        }
        for c in commits
    ]
    return {"commits": listed, "next_page": next_page}


def get_file(api: Api, repo: Repo, path: str = "", ref: Text | None = None) -> Json:
    """Read a text file of up to 1 MB, or list a folder, at a branch, a tag or a commit."""
    found = api.get(at(repo, "contents", *filter(None, path.split("/"))), ref=ref)
    if isinstance(found, list):
        return {
            "entries": [
                pick(entry, "path", "type", "size") for entry in expect(found, list[Json], "the body")
            ]
        }
    content = (
        text_of(from_base64(found["content"], "`content`")) if found.get("encoding") == "base64" else None
    )
    about = pick(found, "path", "type", "size", "sha")
    if content is None:
        return about | {"note": "It is too large, or is not a text file."}
    return about | {"content": content}


def list_releases(api: Api, repo: Repo, page: Number = 1) -> Json:
    """List releases with their notes, newest first."""
    releases, next_page = _page(api, at(repo, "releases"), page, per_page=10)
    fields = ("tag_name", "name", "draft", "prerelease", "published_at", "html_url")
    return {
        "releases": [pick(r, *fields) | {"body": clip(r.get("body"), 4000)} for r in releases],
        "next_page": next_page,
    }


def list_workflow_runs(
    api: Api,
    repo: Repo,
    branch: Text | None = None,
    status: Literal["failure", "success", "in_progress", "queued", "completed"] | None = None,
    page: Number = 1,
) -> Json:
    """List the runs of GitHub Actions, newest first."""
    runs, next_page = _page(
        api, at(repo, "actions", "runs"), page, key="workflow_runs", branch=branch, status=status
    )
    fields = ("name", "head_branch", "head_sha", "event", "status", "conclusion", "created_at", "html_url")
    return {"runs": [pick(run, *fields) for run in runs], "next_page": next_page}


def _page(
    api: Api, path: str, page: int, per_page: int = PAGE, key: str = "", **query: Any
) -> tuple[Any, int | None]:
    """The items of one page, which are the whole body or else under `key`, and the next page's number."""
    response = api.send("GET", path, query_of({**query, "per_page": per_page, "page": page}))
    items = expect(api.read(response)[key] if key else api.read(response), list[Json], "the list")
    return items, page + 1 if 'rel="next"' in response.headers.get("link", "") else None


def _search(api: Api, repo: str, query: str, **more: Any) -> Json:
    found: Json = api.get("/search/issues", q=f"repo:{repo} {query}", **more)
    # An OR in the query can reach past `repo:`, so each result is judged by where it really is.
    found["items"] = [
        each for each in found["items"] if each["repository_url"].lower().endswith(f"/repos/{repo.lower()}")
    ]
    return found


def _item(item: Json, body_length: int = SHORT_BODY) -> Json:
    return {
        **pick(item, "number", "title", "state", "created_at", "updated_at"),
        "author": _login(item),
        "merged_at": (item.get("pull_request") or item).get("merged_at"),
        "draft": item.get("draft") or None,
        "labels": [label["name"] for label in item.get("labels") or ()],
        "assignees": [person["login"] for person in item.get("assignees") or ()],
        **{end: item[end]["ref"] for end in ("head", "base") if end in item},
        "url": item["html_url"],
        "body": clip(item.get("body"), body_length),
    }


def _login(item: Json) -> str | None:
    return str(item["user"]["login"]) if item.get("user") else None  # A deleted account has no `user`.


def _iso_time(text: str, end: bool = False) -> str:
    return f"{parse_time(text, end):%Y-%m-%dT%H:%M:%SZ}"


FUNCTIONS = (
    list_repos,
    list_pull_requests,
    list_merged_pull_requests,
    get_pull_request,
    list_pull_request_files,
    list_issues,
    get_issue,
    search_issues,
    list_commits,
    get_file,
    list_releases,
    list_workflow_runs,
)
