"""One module for each way of signing a delivery. `store/schemes.py` lists them."""
