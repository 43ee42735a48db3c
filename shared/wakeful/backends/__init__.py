"""The implementations of the ports: `aws` in a deployment, `local` on a laptop."""
