"""The report to print: A4 pages of density, port calls, lanes and routes, one module for each page."""
