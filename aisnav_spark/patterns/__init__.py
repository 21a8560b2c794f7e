"""From sails to a codebook, documents and LDA topics.

"The paper" in this package is "Navigation pattern extraction from AIS trajectory big data via topic model".
"""
