"""`wakeful routine` and `wakeful daemon`."""
