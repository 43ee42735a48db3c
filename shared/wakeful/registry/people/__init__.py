"""Users and visitors: signing in, credits, and exporting or deleting their data."""
