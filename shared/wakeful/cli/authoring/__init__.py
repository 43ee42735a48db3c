"""Commands for writing, testing and publishing an agent, a service or a skill."""
