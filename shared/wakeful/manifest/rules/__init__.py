"""What bounds a run: budgets, scopes, deny rules, approvals and the schema of its answer."""
