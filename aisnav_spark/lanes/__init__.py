"""The network of shipping lanes, and vessels' passages along them."""
