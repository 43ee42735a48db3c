"""`wakeful connect`: giving agents access to an account at another service."""
