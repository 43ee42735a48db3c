"""Connected accounts and publishers' keys: getting, storing and renewing the credential for a service."""
