"""The format of an agent, a service and a skill, and the checks that need no network."""
