"""`wakeful doctor`: checks of this machine or of a deployment."""
