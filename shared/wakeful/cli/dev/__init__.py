"""`wakeful dev`: running an agent folder on this machine."""
