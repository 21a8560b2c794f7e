"""Tables as files for GIS and spreadsheets."""
