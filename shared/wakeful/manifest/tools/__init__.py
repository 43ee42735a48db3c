"""The tools that an agent can declare, and the names of their functions."""
