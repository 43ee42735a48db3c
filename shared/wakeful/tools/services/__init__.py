"""Calling outside APIs, for published services and the built-in connectors.

`provider` describes an API and `api` sends requests to it, with a credential from `connections`.
`openapi` and `mcp` turn a service's description into tools.
"""
